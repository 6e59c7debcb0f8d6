//! `kv_store` as its clients see it, on the loopback ports that it opens.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::{example, example_on};

/// A running job, which ends when this is dropped.
struct Store {
    job: Child,
    addresses: Vec<SocketAddr>,
}

impl Store {
    fn start(command: &mut Command, ranks: usize) -> Self {
        let mut store = Self { job: command.stdout(Stdio::piped()).spawn().unwrap(), addresses: Vec::new() };
        let lines = BufReader::new(store.job.stdout.as_mut().unwrap()).lines().take(ranks);
        store.addresses.extend(
            lines.map(|line| line.unwrap().rsplit(' ').next().unwrap().parse::<SocketAddr>().unwrap()),
        );
        assert!(store.addresses.iter().all(|address| address.ip().is_loopback()));
        store
    }

    fn connect(&self, rank: usize) -> Client {
        let stream = TcpStream::connect(self.addresses[rank]).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Client(BufReader::new(stream))
    }

    fn stop(mut self) {
        assert_eq!(self.connect(self.addresses.len() - 1).ask("STOP"), "OK");
        assert!(self.job.wait().unwrap().success());
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.job.kill().and_then(|()| self.job.wait()).unwrap();
    }
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn ask(&mut self, line: &str) -> String {
        self.0.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
        self.reply()
    }

    fn reply(&mut self) -> String {
        (&mut self.0).lines().next().unwrap().unwrap()
    }
}

#[test]
fn what_clients_of_all_ranks_put_at_once_is_found_on_every_rank() {
    let store = Store::start(example("kv_store").args(["--slots", "150"]), 4);
    thread::scope(|scope| {
        for rank in 0..4 {
            let mut client = store.connect(rank);
            scope.spawn(move || {
                for number in 0..100 {
                    assert_eq!(client.ask(&format!("PUT {rank}-{number} {number} of {rank}")), "OK");
                    assert_eq!(client.ask(&format!("PUT shared {}", rank.to_string().repeat(50))), "OK");
                    let reply = client.ask("GET shared");
                    assert_eq!(reply, format!("VALUE {}", reply[6..7].repeat(50)));
                }
            });
        }
    });
    for rank in 0..4 {
        let (mut client, writer) = (store.connect(rank), (rank + 1) % 4);
        for number in 0..100 {
            assert_eq!(client.ask(&format!("GET {writer}-{number}")), format!("VALUE {number} of {writer}"));
        }
        assert_eq!(client.ask("GET 0-"), "MISSING");
    }
    let long = "x".repeat(700_000);
    assert_eq!(store.connect(0).ask(&format!("PUT 0-0 {long}")), "OK");
    assert!(store.connect(1).ask("GET 0-0") == format!("VALUE {long}"));
    store.stop();
}

#[test]
fn the_keys_of_a_busy_rank_are_served_by_the_others() {
    let store = Store::start(&mut example_on(3, "kv_store"), 3);
    let [mut first, mut busy, mut last] = [0, 1, 2].map(|rank| store.connect(rank));
    let key = (0..).find(|key| first.ask(&format!("WHERE {key}")) == "RANK 1").unwrap();
    assert_eq!(busy.ask(&format!("PUT {key} before")), "OK");
    // That is far longer than a client waits for a reply.
    assert_eq!(busy.ask("COMPUTE 600"), "OK");
    assert_eq!(first.ask(&format!("GET {key}")), "VALUE before");
    assert_eq!(last.ask(&format!("PUT {key} meanwhile")), "OK");
    assert_eq!(first.ask(&format!("GET {key}")), "VALUE meanwhile");
}

#[test]
fn the_room_of_replaced_values_is_used_again_while_all_ranks_read_and_write() {
    let store = Store::start(example_on(3, "kv_store").args(["--slots", "6", "--bytes", "200"]), 3);
    thread::scope(|scope| {
        for rank in 0..3 {
            let mut client = store.connect(rank);
            scope.spawn(move || {
                assert_eq!(client.ask(&format!("PUT kept{rank} {rank}")), "OK");
                for number in 0..200 {
                    let value = format!("{number}{}", "-".repeat(number % 40));
                    assert_eq!(client.ask(&format!("PUT {rank} {value}")), "OK");
                    assert_eq!(client.ask(&format!("GET {rank}")), format!("VALUE {value}"));
                    assert_eq!(client.ask(&format!("GET kept{rank}")), format!("VALUE {rank}"));
                }
            });
        }
    });
    store.stop();
}

#[test]
fn bad_requests_and_a_full_table_get_errors_and_lose_nothing() {
    let store = Store::start(example_on(1, "kv_store").args(["--slots", "2", "--bytes", "30"]), 1);
    let mut client = store.connect(0);
    for (request, reply) in [
        ("PUT a 1", "OK"),
        ("PUT b \r", "OK"),
        ("PUT c 3", "ERROR rank 0 has no slot for another key"),
        ("PUT a a value that is far too long", "ERROR rank 0 has no room for this value"),
        ("GET a", "VALUE 1"),
        ("PUT a 2", "OK"),
        ("GET a", "VALUE 2"),
        ("GET b", "VALUE "),
        ("GET c", "MISSING"),
        ("COMPUTE -1", "ERROR COMPUTE takes a number of seconds"),
        ("GET a b", "ERROR expected PUT key value, GET key, WHERE key, COMPUTE seconds or STOP"),
    ] {
        assert_eq!(client.ask(request), reply);
    }
    client.0.get_mut().write_all(b"PUT a 3").unwrap();
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert!(client.reply().starts_with("ERROR a line must end"));
    assert_eq!(store.connect(0).ask("GET a"), "VALUE 2");
    store.stop();
}
