//! The bytes of a profile file: a fixed header, then the [`Profile`] in postcard's encoding.

use super::Profile;
use std::io::{self, Read, Write};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const MAGIC: [u8; 8] = *b"OPNEWPRF";
const VERSION: u32 = 1;

#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct Header {
    magic: [u8; 8],
    version: U32,
    checksum: U32,
    length: U64,
}

/// Why a profile could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is empty")]
    Empty,
    #[error("this is not a profile; `opnew profile` writes them")]
    Foreign,
    #[error(
        "the profile has format version {0}, and this opnew reads up to {VERSION}: use a newer opnew"
    )]
    Newer(u32),
    #[error("the profile is truncated: it ends after {0} bytes")]
    Truncated(u64),
    #[error("the profile is damaged: {0}")]
    Damaged(&'static str),
}

impl Profile {
    /// Reads and checks a profile. Memory stays in proportion to the bytes that `input` really has.
    pub fn read(mut input: impl Read) -> Result<Self, ReadError> {
        let mut start = Vec::new();
        input.by_ref().take(size_of::<Header>() as u64).read_to_end(&mut start)?;
        if start.is_empty() {
            return Err(ReadError::Empty);
        }
        if !start.iter().zip(&MAGIC).all(|(byte, expected)| byte == expected) {
            return Err(ReadError::Foreign);
        }
        let header = Header::read_from_bytes(&start)
            .map_err(|_| ReadError::Truncated(start.len() as u64))?;
        match header.version.get() {
            VERSION => {}
            0 => return Err(ReadError::Damaged("its version is 0")),
            newer => return Err(ReadError::Newer(newer)),
        }

        let mut body = Vec::new();
        input.by_ref().take(header.length.get()).read_to_end(&mut body)?;
        if (body.len() as u64) < header.length.get() {
            return Err(ReadError::Truncated((start.len() + body.len()) as u64));
        }
        if input.read(&mut [0])? > 0 {
            return Err(ReadError::Damaged(
                "more follows its end; to merge profiles, name each file",
            ));
        }
        if crc32fast::hash(&body) != header.checksum.get() {
            return Err(ReadError::Damaged("its checksum is wrong"));
        }
        let Ok((profile, [])) = postcard::take_from_bytes::<Self>(&body) else {
            return Err(ReadError::Damaged("its contents do not decode"));
        };
        profile.validate().map_err(ReadError::Damaged)?;
        Ok(profile)
    }

    pub fn write(&self, output: &mut dyn Write) -> io::Result<()> {
        let body = postcard::to_extend(self, Vec::new()).map_err(io::Error::other)?;
        let header = Header {
            magic: MAGIC,
            version: VERSION.into(),
            checksum: crc32fast::hash(&body).into(),
            length: (body.len() as u64).into(),
        };
        output.write_all(header.as_bytes())?;
        output.write_all(&body)
    }
}
