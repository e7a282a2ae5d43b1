//! Which catch clause of a call site takes an exception. The rules of the language stay with the
//! C++ runtime: its `type_info` objects are asked, and their answers are remembered.

use super::lsda::{Action, Actions, Memory};
use super::site::CallSite;
use crate::exception::{Exception, Vendor};
use crate::statistics::Reason;
use core::mem::transmute;
use opnew_sys::elf::Module;
use opnew_unwind::{Stamp, Table};

/// `__is_pointer_p` in libstdc++.
const IS_POINTER: usize = 2;
/// `__do_catch` in libstdc++, `can_catch` in libc++abi.
const CAN_CATCH: usize = 4;

#[derive(Clone, Copy)]
pub enum Verdict {
    Pass,
    Cleanup,
    Catch { selector: i32, adjusted_object: usize },
}

impl Verdict {
    /// What the landing pad finds in `rdx`.
    #[inline(always)]
    pub fn selector(&self) -> i32 {
        if let Self::Catch { selector, .. } = self { *selector } else { 0 }
    }
}

/// The verdict of one site on one type.
#[derive(Clone, Copy)]
struct Precedent {
    type_info: usize,
    /// That of the catch clause, or one of the constants below.
    selector: i32,
    /// From the thrown object to the caught base. The thrown type is always the complete type,
    /// so this is constant even for a virtual base.
    offset: u32,
}

const CLEANUP: i32 = 0;
const PASS: i32 = -1;
/// The answer depends on the thrown value, or the type can be unloaded.
const ASK_EACH_TIME: i32 = -2;

static PRECEDENTS: Table<Precedent> = Table::new();

#[inline(always)]
pub fn verdict(
    site: &CallSite,
    pc: usize,
    is_permanent: bool,
    exception: &Exception,
) -> Result<Verdict, Reason> {
    let type_info = exception.type_info();
    let key = pc ^ type_info.rotate_left(32);
    let precedent = PRECEDENTS.get(key);
    if let Some(precedent) = precedent.filter(|precedent| precedent.type_info == type_info) {
        let adjusted_object = exception.object() + precedent.offset as usize;
        match precedent.selector {
            selector @ 1.. => return Ok(Verdict::Catch { selector, adjusted_object }),
            CLEANUP => return Ok(Verdict::Cleanup),
            PASS => return Ok(Verdict::Pass),
            _ => {}
        }
    }
    let verdict = try_clauses(site.actions(pc), *exception)?;
    if is_permanent && precedent.is_none() {
        remember(key, verdict, *exception);
    }
    Ok(verdict)
}

#[cold]
fn remember(key: usize, verdict: Verdict, exception: Exception) {
    let type_info = exception.type_info();
    // Pointers, pointers to members and `nullptr` are converted by value.
    let is_converted = matches!(exception.type_name().to_bytes(), [b'P' | b'M', ..] | b"Dn");
    let is_lasting = Module::containing(type_info).is_some_and(|module| module.is_permanent());
    let (selector, offset) = match verdict {
        _ if is_converted || !is_lasting => (ASK_EACH_TIME, 0),
        Verdict::Pass => (PASS, 0),
        Verdict::Cleanup => (CLEANUP, 0),
        Verdict::Catch { selector, adjusted_object } => {
            let offset = adjusted_object.wrapping_sub(exception.object()).try_into();
            offset.map_or((ASK_EACH_TIME, 0), |offset| (selector, offset))
        }
    };
    PRECEDENTS.insert(key, Stamp::PERMANENT, Precedent { type_info, selector, offset });
}

#[inline(never)]
fn try_clauses(actions: Actions, exception: Exception) -> Result<Verdict, Reason> {
    let (mut next, mut verdict) = (Some(actions.first), Verdict::Pass);
    while let Some(address) = next {
        let action;
        (action, next) = actions.read(address, &mut CheckedBefore)?;
        match action {
            Action::Cleanup => verdict = Verdict::Cleanup,
            Action::Specification => return Err(Reason::Specification),
            Action::Catch { selector, type_info } => {
                if let Some(adjusted_object) = catch_as(type_info, &exception) {
                    return Ok(Verdict::Catch { selector, adjusted_object });
                }
            }
        }
    }
    Ok(verdict)
}

/// For the chain of a [`CallSite`].
struct CheckedBefore;

impl Memory for CheckedBefore {
    #[inline(always)]
    fn bytes<const N: usize>(&mut self, address: usize) -> gimli::Result<[u8; N]> {
        // SAFETY: the same reads were made with checks when the site was decoded.
        Ok(unsafe { (address as *const [u8; N]).read() })
    }
}

/// What a handler for `catch_type` would be given, if it matches.
fn catch_as(catch_type: usize, exception: &Exception) -> Option<usize> {
    type IsPointer = unsafe extern "C" fn(usize) -> bool;
    type CanCatch = unsafe extern "C" fn(usize, usize, &mut usize, u32) -> bool;
    let (thrown_type, mut object) = (exception.type_info(), exception.object());
    if catch_type == 0 {
        return Some(object);
    }
    // SAFETY: both are `type_info` objects, and these are the calls that the runtime's personality
    // routine makes. libc++abi ignores the last argument, and follows a thrown pointer itself.
    unsafe {
        let method = |type_info: usize, index| *(*(type_info as *const *const usize)).add(index);
        if exception.vendor() == Vendor::Gnu
            && transmute::<usize, IsPointer>(method(thrown_type, IS_POINTER))(thrown_type)
        {
            object = *(object as *const usize);
        }
        let can_catch = transmute::<usize, CanCatch>(method(catch_type, CAN_CATCH));
        can_catch(catch_type, thrown_type, &mut object, 1).then_some(object)
    }
}

/// Whether `address` leads to code the way a `type_info` does.
pub fn is_type_info(address: usize) -> bool {
    let word = |address| Module::containing(address)?.word(address);
    let method = word(address).and_then(|vtable| word(vtable.wrapping_add(8 * CAN_CATCH)));
    method.is_some_and(|code| Module::containing(code).is_some_and(|module| module.is_code(code)))
}
