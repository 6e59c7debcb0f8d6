//! A key-value server on every rank, all of which share one hash table by one-sided operations.
//!
//! `cargo run --release --example kv_store`

mod command;
mod table;

use std::hint::spin_loop;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use clap::Parser;
use rmpi_async::prelude::*;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::command::Command;
use crate::table::Table;

const MAX_LINE_BYTES: u64 = 1 << 20;

/// Serves one table on a loopback port of each rank, and prints their addresses. It starts 4 ranks, unless it runs
/// under rmpirun.
#[derive(Parser)]
#[command(name = "kv_store", after_help = command::HELP)]
struct Arguments {
    /// How many keys each rank can hold
    #[arg(long, value_name = "N", default_value_t = 1 << 16, value_parser = clap::value_parser!(u32).range(1..))]
    slots: u32,
    /// How many bytes each rank has for keys and values. It takes twice that much memory
    #[arg(long, value_name = "N", default_value_t = 16 << 20, value_parser = clap::value_parser!(u32).range(..1 << 31))]
    bytes: u32,
}

fn main() -> Result<()> {
    // Help and usage errors come once, before any rank has started.
    let arguments = Arguments::parse();
    rmpi_async::launch(4, async |world| serve(world, &arguments).await)
}

async fn serve(world: AsyncComm, arguments: &Arguments) -> Result<()> {
    let table = Table::new(&world, arguments.slots as usize, arguments.bytes as usize).await?;
    let stop_flags = AsyncWindow::<u8>::allocate(&world, 1).await?.lock_all().await?;
    let server = Server { table: Arc::new(Mutex::new(table)), stop_flags, ranks: world.size() };

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let ports = world.gather(0, listener.local_addr()?.port()).await?;
    for (rank, port) in ports.into_iter().flatten().enumerate() {
        println!("rank {rank} listens on {}", SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    }

    let mut clients = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(clients.spawn(server.clone().converse(accepted?.0))),
            Some(ended) = clients.join_next() => {
                if let Ok(Err(error)) = ended {
                    eprintln!("a connection has failed: {error}");
                }
            }
            stopped = server.stop_flags.wait_until(0, |flag| flag != 0) => { stopped?; break; }
        }
    }
    // The client that has asked for the stop may still be telling other ranks.
    world.barrier().await
}

#[derive(Clone)]
struct Server {
    table: Arc<Mutex<Table>>,
    stop_flags: AsyncEpoch<u8>,
    ranks: Rank,
}

impl Server {
    /// Answers each line with one line.
    async fn converse(self, client: TcpStream) -> Result<()> {
        client.set_nodelay(true)?;
        let mut client = BufReader::new(client);
        loop {
            let mut line = Vec::new();
            (&mut client).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await?;
            if line.pop_if(|last| *last == b'\n').is_none() {
                let reason = format!("ERROR a line must end with a newline within {MAX_LINE_BYTES} bytes\n");
                return Ok(client.write_all(if line.is_empty() { b"" } else { reason.as_bytes() }).await?);
            }
            let command = Command::parse(&line);
            let mut reply = match command {
                Ok(command) => self.answer(command).await?,
                Err(reason) => format!("ERROR {reason}").into(),
            };
            reply.push(b'\n');
            client.write_all(&reply).await?;
            if let Ok(command) = command {
                self.follow_up(command).await?;
            }
        }
    }

    async fn answer(&self, command: Command<'_>) -> Result<Vec<u8>> {
        let mut table = self.table.lock().await;
        Ok(match command {
            Command::Get(key) => match table.get(key).await? {
                Some(value) => [b"VALUE ", &value[..]].concat(),
                None => "MISSING".into(),
            },
            Command::Put(key, value) => match table.put(key, value).await? {
                Ok(()) => "OK".into(),
                Err(full) => format!("ERROR rank {} has {full}", table.home(key)).into(),
            },
            Command::Where(key) => format!("RANK {}", table.home(key)).into(),
            Command::Compute(_) | Command::Stop => "OK".into(),
        })
    }

    /// Does what would keep the answer from going out.
    async fn follow_up(&self, command: Command<'_>) -> Result<()> {
        match command {
            Command::Compute(duration) => {
                // This is the rank's only runtime thread, so it serves nobody meanwhile. No other task may be
                // stopped while it has locked a rank.
                let _table = self.table.lock().await;
                let start = Instant::now();
                while start.elapsed() < duration {
                    spin_loop();
                }
            }
            Command::Stop => {
                for rank in 0..self.ranks {
                    self.stop_flags.raccumulate(rank, 0, [1], Op::Replace).await?;
                }
            }
            Command::Get(_) | Command::Put(..) | Command::Where(_) => {}
        }
        Ok(())
    }
}
