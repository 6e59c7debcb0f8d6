//! `word_count` against a sequential count.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use tempfile::TempDir;

use crate::{bytes_of, example, example_on};

fn save(texts: &[&[u8]]) -> (TempDir, Vec<PathBuf>) {
    let folder = TempDir::new().unwrap();
    let paths: Vec<_> = (0..texts.len()).map(|index| folder.path().join(format!("text {index}"))).collect();
    paths.iter().zip(texts).for_each(|(path, text)| fs::write(path, text).unwrap());
    (folder, paths)
}

fn expected(texts: &[&[u8]], limit: usize) -> Vec<u8> {
    let mut counts = BTreeMap::<&[u8], u64>::new();
    let words = texts.iter().flat_map(|text| text.split(|byte| b" \t\n\x0b\x0c\r".contains(byte)));
    words.filter(|word| !word.is_empty()).for_each(|word| *counts.entry(word).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
        .iter()
        .take(limit)
        .flat_map(|(word, count)| [format!("{count}\t").as_bytes(), word, b"\n"].concat())
        .collect()
}

/// Short words from a small alphabet, with every kind of white space and bytes that are no text.
fn noise(len: usize) -> Vec<u8> {
    let states = std::iter::successors(Some(1u64), |state| {
        Some(state.wrapping_mul(6364136223846793005).wrapping_add(1))
    });
    states.take(len).map(|state| b"abcd\0\xff\xc3e \t\n\x0b\x0c\r"[(state >> 33) as usize % 14]).collect()
}

#[test]
fn agrees_with_a_sequential_count_at_any_number_of_ranks() {
    let (noise, long) = (noise(200_000), [&[b'x'; 300_000][..], b" x"].concat());
    let texts: [&[u8]; 6] = [b"no newline at the end", b"", &noise, &long, b" \n", &long];
    let (_folder, paths) = save(&texts);
    for ranks in [1, 2, 3, 8] {
        assert!(
            bytes_of(example_on(ranks, "word_count").arg("--all").args(&paths))
                == expected(&texts, usize::MAX)
        );
    }
    assert!(bytes_of(example("word_count").args(&paths)) == expected(&texts, 20));
    assert!(bytes_of(example("word_count").args(["--top", "3"]).args(&paths)) == expected(&texts, 3));
}

#[test]
fn a_share_may_end_at_any_byte() {
    let (_folder, paths) = save(&["\u{feff}a bb  a\r\nbb".as_bytes()]);
    for ranks in [2, 3, 5, 7, 14, 15] {
        assert_eq!(bytes_of(example_on(ranks, "word_count").args(&paths)), b"2\ta\n2\tbb\n");
    }
}

#[test]
fn an_empty_file_has_no_words() {
    let (_folder, paths) = save(&[b""]);
    assert_eq!(bytes_of(example("word_count").args(&paths)), b"");
}

#[test]
fn reads_a_pipe() {
    let mut command = example("word_count");
    let mut job = command.arg("/dev/stdin").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    job.stdin.take().unwrap().write_all(b"b a b").unwrap();
    assert_eq!(job.wait_with_output().unwrap().stdout, b"2\tb\n1\ta\n");
}

#[test]
fn a_file_that_cannot_be_read_is_named_once() {
    let (folder, paths) = save(&[b"a"]);
    for (path, cause) in
        [(folder.path().join("missing"), "No such file"), (folder.path().into(), "Is a directory")]
    {
        let output = example("word_count").args(&paths).arg(&path).output().unwrap();
        let (errors, message) =
            (String::from_utf8(output.stderr).unwrap(), format!("{}: {cause}", path.display()));
        assert_eq!((output.status.code(), errors.matches(&message).count()), (Some(1), 1), "{errors}");
        assert!(output.stdout.is_empty());
    }
}
