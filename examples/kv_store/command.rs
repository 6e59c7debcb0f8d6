//! What a client can ask.

use std::time::Duration;

pub(crate) const HELP: &str = "\
Each line from a client gets one line back, which starts with ERROR if it has failed:
  PUT key value     OK. A key has no space in it; a value is the rest of the line
  GET key           VALUE value, or MISSING
  WHERE key         RANK and the rank that holds the key
  COMPUTE seconds   OK, and then this rank is too busy to answer for that long
  STOP              OK, and then all ranks end";

#[derive(Clone, Copy)]
pub(crate) enum Command<'a> {
    Put(&'a [u8], &'a [u8]),
    Get(&'a [u8]),
    Where(&'a [u8]),
    Compute(Duration),
    Stop,
}

impl<'a> Command<'a> {
    /// Reads a line without its newline.
    pub(crate) fn parse(line: &'a [u8]) -> Result<Self, &'static str> {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        match line.splitn(3, |&byte| byte == b' ').collect::<Vec<_>>()[..] {
            [b"PUT", key, value] => Ok(Self::Put(key, value)),
            [b"GET", key] => Ok(Self::Get(key)),
            [b"WHERE", key] => Ok(Self::Where(key)),
            [b"COMPUTE", seconds] => {
                duration(seconds).map(Self::Compute).ok_or("COMPUTE takes a number of seconds")
            }
            [b"STOP"] => Ok(Self::Stop),
            _ => Err("expected PUT key value, GET key, WHERE key, COMPUTE seconds or STOP"),
        }
    }
}

fn duration(seconds: &[u8]) -> Option<Duration> {
    Duration::try_from_secs_f64(str::from_utf8(seconds).ok()?.parse().ok()?).ok()
}
