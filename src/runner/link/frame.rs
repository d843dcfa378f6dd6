//! The bytes of a link: frames, each a letter, a length and that many bytes.

use std::io::{self, BufRead, ErrorKind, Read, Write};

/// The far side begins with it, since a login script may have printed something first.
pub const GREETING: &[u8] = b"\0workbuddy-mcp runner\0";
const MOST_NOISE: usize = 1 << 20;
const LARGEST: usize = 128 << 20;

#[derive(Debug, PartialEq)]
pub enum Frame {
    /// JSON.
    Message(Vec<u8>),
    /// A part of a file.
    Data(Vec<u8>),
    /// End whatever is under way. It does not wait its turn behind other messages.
    Stop,
    /// The other side is still there.
    Ping,
}

impl Frame {
    pub fn write_to(&self, writer: &mut impl Write) -> io::Result<()> {
        let (letter, body) = match self {
            Self::Message(body) => (b'm', &body[..]),
            Self::Data(body) => (b'd', &body[..]),
            Self::Stop => (b's', &[][..]),
            Self::Ping => (b'p', &[][..]),
        };
        let length = u32::try_from(body.len()).map_err(|_| too_large())?;
        writer.write_all(&[&[letter][..], &length.to_be_bytes(), body].concat())?;
        writer.flush()
    }

    pub fn read_from(reader: &mut impl Read) -> io::Result<Self> {
        let mut header = [0; 5];
        reader.read_exact(&mut header)?;
        let [letter, length @ ..] = header;
        let length = u32::from_be_bytes(length) as usize;
        if !b"mdsp".contains(&letter) {
            return Err(io::Error::other("something else has written to it"));
        }
        if length > LARGEST {
            return Err(too_large());
        }
        // It grows with what really comes, not with what the header claims.
        let mut body = Vec::new();
        if reader.take(length as u64).read_to_end(&mut body)? < length {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(match letter {
            b'm' => Self::Message(body),
            b'd' => Self::Data(body),
            b's' => Self::Stop,
            _ => Self::Ping,
        })
    }
}

fn too_large() -> io::Error {
    io::Error::other("a message is over the limit of 128 MiB")
}

pub fn skip_to_end_of_greeting(reader: &mut impl BufRead) -> io::Result<()> {
    let mut seen = Vec::new();
    for byte in reader.bytes().take(MOST_NOISE) {
        seen.push(byte?);
        if seen.ends_with(GREETING) {
            return Ok(());
        }
    }
    if seen.len() < MOST_NOISE {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Err(io::Error::other("something else has written to it"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_come_through_after_whatever_a_login_script_prints() {
        let frames = [Frame::Message(b"{}".into()), Frame::Ping, Frame::Data(vec![0, 10, 255])];
        let mut stream = [b"Welcome!\n\0work", GREETING].concat();
        frames.iter().for_each(|frame| frame.write_to(&mut stream).unwrap());
        let reader = &mut &stream[..];
        skip_to_end_of_greeting(reader).unwrap();
        for frame in frames {
            assert_eq!(Frame::read_from(reader).unwrap(), frame);
        }
        assert_eq!(Frame::read_from(reader).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }

    #[test]
    fn a_frame_that_is_cut_huge_or_foreign_is_an_error() {
        for (bytes, expected) in [
            (&b"d\0\0\0\x05abc"[..], "unexpected end of file"),
            (b"m\xff\xff\xff\xff", "128 MiB"),
            (b"Last login: today", "something else"),
        ] {
            let error = Frame::read_from(&mut &*bytes).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
