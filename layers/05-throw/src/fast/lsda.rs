//! Reads a function's language-specific data area, as GCC and Clang write it for C++.
//!
//! It holds a header, a table of call sites, chains of actions, and a table of catch types that
//! is indexed backwards from its end. Any other encoding than theirs is an error.

use gimli::{DwEhPe, Reader};
use opnew_unwind::Bytes;

type Result<T> = gimli::Result<T>;

/// What the table of call sites says about one call.
pub struct Call {
    /// `None` if there is nothing to do.
    pub landing_pad: Option<usize>,
    /// `None` for a plain cleanup.
    pub actions: Option<Actions>,
    /// The end of the table of call sites.
    pub table_end: usize,
}

#[derive(Clone, Copy)]
pub struct Actions {
    pub first: usize,
    /// The end of the table of catch types, or zero.
    pub types: usize,
    pub encoding: DwEhPe,
}

pub enum Action {
    Cleanup,
    /// `type_info` is zero for `catch (...)`.
    Catch {
        selector: i32,
        type_info: usize,
    },
    Specification,
}

fn address_of(bytes: &Bytes) -> usize {
    bytes.slice().as_ptr() as usize
}

/// The entry for the call that returns to `pc`. With none, the program terminates.
pub fn find_call(lsda: &'static [u8], function: usize, pc: usize) -> Result<Option<Call>> {
    let mut lsda = Bytes::new(lsda, gimli::LittleEndian);
    let offset = (pc - 1 - function) as u64;
    // A function that is split into sections names the one that has its landing pads.
    let base_encoding = DwEhPe(lsda.read_u8()?);
    let field = address_of(&lsda);
    let mut base = || read_number(&mut lsda, base_encoding.format()).map(|number| number as usize);
    let landing_base = match base_encoding.application() {
        _ if base_encoding.is_absent() => function,
        gimli::DW_EH_PE_absptr if !base_encoding.is_indirect() => base()?,
        gimli::DW_EH_PE_pcrel if !base_encoding.is_indirect() => field.wrapping_add(base()?),
        _ => return Err(gimli::Error::UnsupportedPointerEncoding(base_encoding)),
    };
    let encoding = DwEhPe(lsda.read_u8()?);
    let mut types = 0;
    if !encoding.is_absent() {
        let distance = lsda.read_uleb128()? as usize;
        types = address_of(&lsda).wrapping_add(distance);
    }
    let call_encoding = DwEhPe(lsda.read_u8()?);
    let length = lsda.read_uleb128()? as usize;
    let mut calls = lsda.split(length)?;
    let table_end = address_of(&lsda);
    while !calls.is_empty() {
        let mut field = || read_number(&mut calls, call_encoding);
        let (start, length, landing_offset) = (field()?, field()?, field()? as usize);
        let action = calls.read_uleb128()? as usize;
        if offset < start {
            break;
        }
        if offset - start < length {
            let first = action.checked_sub(1).map(|action| table_end.wrapping_add(action));
            let actions = first.map(|first| Actions { first, types, encoding });
            let landing_pad =
                (landing_offset != 0).then(|| landing_base.wrapping_add(landing_offset));
            return Ok(Some(Call { landing_pad, actions, table_end }));
        }
    }
    Ok(None)
}

fn read_number(bytes: &mut Bytes, format: DwEhPe) -> Result<u64> {
    match format {
        gimli::DW_EH_PE_uleb128 => bytes.read_uleb128(),
        gimli::DW_EH_PE_udata4 => bytes.read_u32().map(u64::from),
        gimli::DW_EH_PE_sdata4 => bytes.read_i32().map(|number| number as u64),
        gimli::DW_EH_PE_absptr | gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => {
            bytes.read_u64()
        }
        _ => Err(gimli::Error::UnsupportedPointerEncoding(format)),
    }
}

/// Gives access to memory: checked when a site is first decoded, and unchecked afterwards.
pub trait Memory {
    fn bytes<const N: usize>(&mut self, address: usize) -> Result<[u8; N]>;

    /// A signed LEB128 number of up to four bytes, and the address after it.
    #[inline(always)]
    fn signed(&mut self, address: usize) -> Result<(i32, usize)> {
        let mut number = 0;
        for index in 0..4 {
            let [byte] = self.bytes(address.wrapping_add(index))?;
            number |= i32::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                let spare = 32 - 7 * (index + 1);
                return Ok((number << spare >> spare, address + index + 1));
            }
        }
        Err(gimli::Error::BadSignedLeb128)
    }
}

impl Actions {
    /// Reads the record at `address`, and says where the next one is.
    #[inline(always)]
    pub fn read(
        &self,
        address: usize,
        memory: &mut impl Memory,
    ) -> Result<(Action, Option<usize>)> {
        let (filter, link) = memory.signed(address)?;
        let (distance, _) = memory.signed(link)?;
        let action = match filter {
            0 => Action::Cleanup,
            ..0 => Action::Specification,
            selector => Action::Catch { selector, type_info: self.catch_type(selector, memory)? },
        };
        Ok((action, (distance != 0).then(|| link.wrapping_add(distance as usize))))
    }

    #[inline(always)]
    fn catch_type(&self, selector: i32, memory: &mut impl Memory) -> Result<usize> {
        let unsupported = gimli::Error::UnsupportedPointerEncoding(self.encoding);
        let [narrow, wide] = [4, 8].map(|size| self.types.wrapping_sub(selector as usize * size));
        let (field, value) = match self.encoding.format() {
            gimli::DW_EH_PE_sdata4 => (narrow, i32::from_le_bytes(memory.bytes(narrow)?) as usize),
            gimli::DW_EH_PE_udata4 => (narrow, u32::from_le_bytes(memory.bytes(narrow)?) as usize),
            gimli::DW_EH_PE_absptr | gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => {
                (wide, usize::from_le_bytes(memory.bytes(wide)?))
            }
            _ => return Err(unsupported),
        };
        let address = match self.encoding.application() {
            _ if value == 0 => return Ok(0),
            gimli::DW_EH_PE_absptr => value,
            gimli::DW_EH_PE_pcrel => field.wrapping_add(value),
            _ => return Err(unsupported),
        };
        Ok(if self.encoding.is_indirect() {
            usize::from_le_bytes(memory.bytes(address)?)
        } else {
            address
        })
    }
}
