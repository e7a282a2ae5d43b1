//! Decodes what `.eh_frame` says about one return address. Every read is bounded by the segment
//! that holds the table, so damage gives an error.

use crate::rule::{Base, Obstacle, Rule};
use gimli::{
    BaseAddresses, CallFrameInstruction, CfaRule, EhFrame, EhFrameOffset, EndianSlice,
    FrameDescriptionEntry, LittleEndian, Pointer, Reader, Register, RegisterRule, UnwindContext,
    UnwindContextStorage, UnwindExpression, UnwindSection, UnwindTableRow, X86_64,
};
use opnew_sys::elf::Module;

/// A cursor over mapped memory.
pub type Bytes = EndianSlice<'static, LittleEndian>;

/// In the order of `Registers::others`.
const OTHERS: [Register; 5] = [X86_64::RBX, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];

pub struct FrameInfo {
    pub rule: Rule,
    /// The start of the function, or of this part of it.
    pub function: usize,
    /// The routine that the system unwinder would ask about the frame.
    pub personality: Option<usize>,
    /// That routine's data.
    pub lsda: Option<usize>,
    /// Bytes of arguments pushed for the call, which a landing pad expects to be gone.
    pub pushed_arguments: usize,
    /// The address of the frame description entry that all this came from.
    pub(crate) fde: usize,
}

/// Room for the rules of so many registers.
struct OnStack<const REGISTERS: usize>;

impl<const REGISTERS: usize> UnwindContextStorage<usize> for OnStack<REGISTERS> {
    type Rules = [(Register, RegisterRule<usize>); REGISTERS];
    type Stack = [UnwindTableRow<usize, Self>; 3];
}

/// What the usual calling convention saves, and the return address.
const USUAL_REGISTERS: usize = OTHERS.len() + 2;
/// What a signal frame or `ms_abi` saves. A fiber's stack may be too small to start with this.
const MOST_REGISTERS: usize = 20;

impl From<gimli::Error> for Obstacle {
    fn from(error: gimli::Error) -> Self {
        match error {
            gimli::Error::NoUnwindInfoForAddress => Self::NoTables,
            gimli::Error::TooManyRegisterRules | gimli::Error::StackFull => Self::UnusualFrame,
            _ => Self::DamagedTables,
        }
    }
}

impl FrameInfo {
    /// Describes the call that returns to `pc`.
    pub(crate) fn read(module: &Module, pc: usize) -> Result<Self, Obstacle> {
        let call = pc as u64 - 1;
        let (section_address, function, fde_address) = search_index(module, pc - 1)?;
        let section = Bytes::new(
            module.bytes_from(section_address).ok_or(Obstacle::DamagedTables)?,
            LittleEndian,
        );
        let section = EhFrame::from(section);
        let bases = BaseAddresses::default().set_eh_frame(section_address as u64);
        let offset = EhFrameOffset(fde_address.wrapping_sub(section_address));
        let fde = section.fde_from_offset(&bases, offset, EhFrame::cie_from_offset)?;
        if fde.initial_address() != function as u64 {
            return Err(Obstacle::DamagedTables);
        }

        let (mut rule, pushed_arguments) =
            match read_row::<USUAL_REGISTERS>(&fde, &section, &bases, call) {
                Err(gimli::Error::TooManyRegisterRules) => {
                    read_row::<MOST_REGISTERS>(&fde, &section, &bases, call)
                }
                row => row,
            }?;
        if let (Ok(rule), Some(_)) = (&mut rule, fde.lsda())
            && last_arguments_size(&fde, &section, &bases, call)? != pushed_arguments
        {
            rule.obstacle = Some(Obstacle::UnusualFrame);
        }
        let follow = |pointer| match pointer {
            Pointer::Direct(address) => Ok(address as usize),
            Pointer::Indirect(slot) => module.word(slot as usize).ok_or(Obstacle::DamagedTables),
        };
        // A stored zero means "none" in every encoding. gimli adds the field's address to it.
        let own_bytes = fde_address..fde_address + 4 + fde.entry_len();
        let lsda = fde.lsda().map(follow).transpose()?;
        Ok(Self {
            rule: rule.unwrap_or_else(Rule::blocked),
            function,
            personality: fde.personality().map(follow).transpose()?.filter(|&routine| routine != 0),
            lsda: lsda.filter(|address| *address != 0 && !own_bytes.contains(address)),
            pushed_arguments: pushed_arguments as usize,
            fde: fde_address,
        })
    }
}

/// The rule at `call`, and the bytes of arguments that are pushed there.
#[inline(never)]
fn read_row<const REGISTERS: usize>(
    fde: &FrameDescriptionEntry<Bytes>,
    section: &EhFrame<Bytes>,
    bases: &BaseAddresses,
    call: u64,
) -> gimli::Result<(Result<Rule, Obstacle>, u64)> {
    let mut context = UnwindContext::<usize, OnStack<REGISTERS>>::new_in();
    let row = fde.unwind_info_for_address(section, bases, &mut context, call)?;
    let rule = if fde.is_signal_trampoline() {
        signal_rule(row.cfa(), section)
    } else if fde.cie().return_address_register() != X86_64::RA {
        Err(Obstacle::UnusualFrame)
    } else {
        ordinary_rule(row, section)
    };
    Ok((rule, row.saved_args_size()))
}

/// libgcc keeps this size across `DW_CFA_restore_state`; gimli and LLVM's unwinder restore it.
/// Where the two readings differ, only the system's own is exact.
fn last_arguments_size(
    fde: &FrameDescriptionEntry<Bytes>,
    section: &EhFrame<Bytes>,
    bases: &BaseAddresses,
    call: u64,
) -> gimli::Result<u64> {
    let (mut location, mut last) = (fde.initial_address(), 0);
    let mut instructions = fde.instructions(section, bases);
    while location <= call
        && let Some(instruction) = instructions.next()?
    {
        match instruction {
            CallFrameInstruction::AdvanceLoc { delta } => {
                let bytes = fde.cie().code_alignment_factor().saturating_mul(delta.into());
                location = location.saturating_add(bytes);
            }
            CallFrameInstruction::SetLoc { address } => location = address,
            CallFrameInstruction::ArgsSize { size } => last = size,
            _ => {}
        }
    }
    Ok(last)
}

/// Searches `.eh_frame_hdr`, in the one encoding that linkers write. Gives the addresses of
/// `.eh_frame`, of the last function that starts at or before `address`, and of its entry.
fn search_index(module: &Module, address: usize) -> Result<(usize, usize, usize), Obstacle> {
    /// Version 1, then the encodings of the section's address, of the count and of the table.
    const HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
    let start = module.unwind_index().ok_or(Obstacle::NoTables)?;
    let bytes = module.bytes_from(start).ok_or(Obstacle::DamagedTables)?;
    let [HEADER, section, count, table @ ..] = bytes.as_chunks().0 else {
        return Err(Obstacle::NoTables);
    };
    let absolute = |distance: [u8; 4]| start.wrapping_add(i32::from_le_bytes(distance) as usize);
    let rows = table.as_chunks().0.get(..u32::from_le_bytes(*count) as usize);
    let rows = rows.ok_or(Obstacle::DamagedTables)?;
    let after = rows.partition_point(|&[function, _]| absolute(function) <= address);
    let &[function, entry] = rows[..after].last().ok_or(Obstacle::NoTables)?;
    Ok((absolute(*section).wrapping_add(4), absolute(function), absolute(entry)))
}

fn ordinary_rule(
    row: &UnwindTableRow<usize, impl UnwindContextStorage<usize>>,
    section: &EhFrame<Bytes>,
) -> Result<Rule, Obstacle> {
    match row.register(X86_64::RA) {
        Some(RegisterRule::Offset(-8)) => {}
        Some(RegisterRule::Undefined) => return Err(Obstacle::EndOfStack),
        _ => return Err(Obstacle::UnusualFrame),
    }
    let (base, offset) = match *row.cfa() {
        CfaRule::RegisterAndOffset { register: X86_64::RSP, offset } => (Base::Sp, offset),
        CfaRule::RegisterAndOffset { register: X86_64::RBP, offset } => (Base::Bp, offset),
        CfaRule::RegisterAndOffset { .. } => return Err(Obstacle::UnusualFrame),
        CfaRule::Expression(expression) => {
            let offset = relative_to(X86_64::RBP, expression, section, &[gimli::DW_OP_deref.0]);
            (Base::Realigned, offset.ok_or(Obstacle::UnusualFrame)?)
        }
    };
    let offset = offset.try_into().map_err(|_| Obstacle::UnusualFrame)?;
    let mut rule = Rule { offset, base, obstacle: None, saved_bp: 0, saved_others: [0; 5] };
    for (register, how) in row.registers() {
        let slot = words_below_anchor(how, base, section);
        match (*register, slot, OTHERS.iter().position(|other| other == register)) {
            (X86_64::RA, ..) => {}
            (X86_64::RBP, Some(words), _) => rule.saved_bp = words,
            (X86_64::RBP | X86_64::RSP, ..) => return Err(Obstacle::UnusualFrame),
            (_, Some(words), Some(index)) => rule.saved_others[index] = words,
            // The caller can still be found, but not given this register back.
            _ => rule.obstacle = Some(Obstacle::UnusualFrame),
        }
    }
    Ok(rule)
}

fn words_below_anchor(
    how: &RegisterRule<usize>,
    base: Base,
    section: &EhFrame<Bytes>,
) -> Option<u8> {
    let bytes = match (how, base) {
        (RegisterRule::SameValue, _) => return Some(0),
        (RegisterRule::Offset(offset), Base::Sp | Base::Bp) => (-8i64).checked_sub(*offset)?,
        (RegisterRule::Expression(expression), Base::Realigned) => {
            8i64.checked_sub(relative_to(X86_64::RBP, *expression, section, &[])?)?
        }
        _ => return None,
    };
    u8::try_from(bytes / 8).ok().filter(|&words| words != 0 && bytes % 8 == 0)
}

/// glibc's trampoline finds the interrupted stack pointer in the kernel's `ucontext_t`.
fn signal_rule(cfa: &CfaRule<usize>, section: &EhFrame<Bytes>) -> Result<Rule, Obstacle> {
    let CfaRule::Expression(expression) = *cfa else { return Err(Obstacle::UnusualFrame) };
    let offset = relative_to(X86_64::RSP, expression, section, &[gimli::DW_OP_deref.0]);
    let is_kernel_frame = offset == Some(crate::walker::context_offset(libc::REG_RSP) as i64);
    Err(if is_kernel_frame { Obstacle::SignalFrame } else { Obstacle::UnusualFrame })
}

/// The offset, if `expression` is `register + offset` followed by the operations `then`.
fn relative_to(
    register: Register,
    expression: UnwindExpression<usize>,
    section: &EhFrame<Bytes>,
    then: &[u8],
) -> Option<i64> {
    let mut bytes = expression.get(section).ok()?.0;
    let operation = bytes.read_u8().ok()?;
    let offset = bytes.read_sleb128().ok()?;
    let expected = u16::from(gimli::DW_OP_breg0.0) + register.0;
    (u16::from(operation) == expected && bytes.slice() == then).then_some(offset)
}
