//! Names the addresses of one record.

use opnew_format::{Location, StackId};
use opnew_reader::Record;
use opnew_symbols::{Address, Stack, Symbolizer};

pub(super) struct Resolver<'a> {
    pub record: &'a Record,
    pub symbolizer: &'a mut Symbolizer,
}

impl Resolver<'_> {
    pub fn stack(&mut self, id: StackId) -> Stack {
        let addresses: Vec<_> =
            self.record.stack(id).into_iter().map(|location| self.address(location)).collect();
        self.symbolizer.stack(addresses)
    }

    pub fn stack_if_any(&mut self, id: StackId) -> Option<Stack> {
        (id != StackId::NONE).then(|| self.stack(id))
    }

    pub fn class(&mut self, vtable: Location) -> Option<String> {
        let address = self.address(vtable);
        self.symbolizer.class_of_vtable(address)
    }

    /// The class whose constructor follows the `new` that allocated a block.
    pub fn class_built_at(&mut self, allocated: StackId) -> Option<String> {
        let address = self.address(*self.record.stack(allocated).first()?);
        self.symbolizer.class_built_after(address)
    }

    pub fn variable(&mut self, location: Location) -> Option<String> {
        let address = self.address(location);
        self.symbolizer.variable(address)
    }

    /// The type that the `std::type_info` at `location` describes.
    pub fn described_type(&mut self, location: Location) -> Option<String> {
        self.variable(location)?.strip_prefix("typeinfo for ").map(str::to_owned)
    }

    fn address(&mut self, location: Location) -> Address {
        match self.record.resolve(location) {
            Some((module, offset)) => Address {
                module: Some(self.symbolizer.module(&module.path, &module.build_id)),
                offset,
            },
            None => Address { module: None, offset: location.address() as u64 },
        }
    }
}
