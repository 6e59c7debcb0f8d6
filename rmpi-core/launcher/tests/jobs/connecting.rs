//! Jobs that were started separately, and find each other.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{self, Child};
use std::time::Duration;
use std::{env, io, thread};

use rmpi_async::AsyncComm;
use rmpi_safe::error::{Error, ErrorClass};
use rmpi_safe::launch;
use rmpi_safe::prelude::*;
use rmpi_safe::processes::{Port, PortName, join};
use rmpi_safe::topology::{InterCommunicator, MergeOrder};

use crate::isolation::as_stranger;
use crate::spawning::{again, converse, on_ranks, role};
use crate::subject::{alone, end, linger, program, rmpirun, run, start};

/// A name that no other test or test run has.
fn service() -> String {
    env::var("SERVICE").unwrap_or_else(|_| format!("test {} {:?}", process::id(), thread::current().id()))
}

fn published(world: &SimpleCommunicator) -> Result<Option<Port>> {
    let mut port = (world.rank() == 0).then(Port::open).transpose()?;
    port.iter_mut().try_for_each(|port| port.publish(&service()).map(|()| println!("ready")))?;
    Ok(port)
}

fn call(world: &SimpleCommunicator) -> Result<InterCommunicator> {
    let root = world.size() - 1;
    world.connect(root, (world.rank() == root).then(|| PortName::lookup(&service())).transpose()?, None)
}

/// A job in this role. It waits for a server to publish its port.
fn job(program: &[String], role: &str, ranks: usize) -> Child {
    let mut command = if ranks == 1 { alone(program) } else { rmpirun(&["-n", &ranks.to_string()]) };
    command.args(if ranks == 1 { &[] } else { program }).env("ROLE", role).env("SERVICE", service());
    start(&mut command, usize::from(role == "server"))
}

#[track_caller]
fn assert_error<T>(outcome: Result<T>, class: ErrorClass, words: &str) {
    let error: Error = outcome.err().expect("the call succeeded");
    assert!(error.class() == class && error.to_string().contains(words), "{error:?}");
}

#[test]
fn a_server_takes_the_clients_in_its_queue_one_after_another() {
    let program = program(|| {
        launch(1, |world| -> Result<()> {
            let talk = |other: InterCommunicator| {
                converse(&other)?;
                let all = other.merge(MergeOrder::Low);
                let total = all.all_reduce(1, Op::Sum)?;
                all.disconnect().and(other.disconnect()).map(|()| println!("{total}"))
            };
            if role() == "client" {
                return talk(call(&world)?);
            }
            let port = published(&world)?;
            (0..3).try_for_each(|_| talk(world.accept(0, &port)?))
        })
        .unwrap()
    });
    let server = job(&program, "server", 2);
    let clients = [1, 2, 3].map(|ranks| (ranks, job(&program, "client", ranks)));
    for (ranks, client) in clients {
        assert_eq!(end(client).lines(), vec![(2 + ranks).to_string(); ranks]);
    }
    assert_eq!(end(server).lines(), ["3", "3", "4", "4", "5", "5"]);
}

#[test]
fn two_groups_of_one_job_connect_by_the_text_of_a_ports_name() {
    let job = on_ranks(3, |world| {
        let side = world.try_split(Color::with_value(world.rank().min(1)), 0)?.unwrap();
        let port = Port::open()?;
        let name = String::from_utf8(world.broadcast_vec(0, port.name().to_string().into_bytes())?).unwrap();
        let name: PortName = name.parse()?;
        let other = if world.rank() == 0 { side.accept(0, &port)? } else { side.connect(0, name, None)? };
        converse(&other)?;
        println!("{:?}", other.remote_group().translate_rank(0, &world.group()));
        Ok(())
    });
    assert_eq!(job.lines(), ["Some(0)", "Some(0)", "Some(1)"]);
}

#[test]
fn a_connect_fails_on_every_rank_if_nobody_accepts() {
    let job = on_ranks(2, |world| {
        let (port, moment) = (Port::open()?, Duration::from_millis(20));
        let name = port.name();
        assert_error(world.connect(0, name, moment), ErrorClass::Port, "nobody accepted at");
        assert_error(world.connect(0, name, Duration::ZERO), ErrorClass::Port, "nobody accepted at");

        // The clients that have given up are passed over.
        let (own, accept) =
            (world.try_split(Color::with_value(world.rank()), 0)?.unwrap(), world.start_accept(0, &port)?);
        thread::sleep(moment);
        // The root's closing of its port ends the accept on every rank, so only the root can tell that it still waits.
        assert!(world.rank() != 0 || !accept.is_complete());
        port.close();
        assert_error(accept.wait(), ErrorClass::Port, "has been closed");
        assert_error(world.connect(0, name, None), ErrorClass::Port, "is open on this node");

        let port = Port::open()?;
        let queued = own.start_connect(0, port.name(), None)?;
        thread::sleep(moment);
        drop(port);
        assert_error(queued.wait(), ErrorClass::Port, "port");
        assert_error("ocean".parse::<PortName>(), ErrorClass::Port, "not the name of a port");
        println!("done");
        Ok(())
    });
    assert_eq!(job.lines(), ["done"; 2]);
}

#[test]
fn a_name_leads_to_one_port_for_as_long_as_it_is_published() {
    let job = on_ranks(1, |_| {
        let (mut first, mut second, service, other) =
            (Port::open()?, Port::open()?, service(), service() + "/\0");
        assert_error(PortName::lookup(&service), ErrorClass::Name, "no port is published as");
        first.publish(&service).and(first.publish(&other))?;
        assert_eq!([PortName::lookup(&service)?, PortName::lookup(&other)?], [first.name(); 2]);
        assert_error(second.publish(&service), ErrorClass::Service, "already");
        assert_error(second.unpublish(&service), ErrorClass::Service, "is not published");
        first.unpublish(&service).and(second.publish(&service))?;
        assert_error(first.unpublish(&service), ErrorClass::Service, "is not published");
        assert_eq!(PortName::lookup(&service)?, second.name());
        drop(first);
        assert_error(PortName::lookup(&other), ErrorClass::Name, "no port");
        second.publish(&format!("{service:80}"))?;
        assert_error(second.publish(&"x".repeat(81)), ErrorClass::Service, "at most 80 bytes, not 81");
        assert_error(PortName::lookup(&"x".repeat(200)), ErrorClass::Name, "no port");
        println!("done");
        Ok(())
    });
    assert_eq!(job.lines(), ["done"]);
}

#[test]
fn a_client_that_dies_ends_the_server_only_while_they_are_connected() {
    let program = program(|| {
        launch(1, |world| -> Result<()> {
            if role() == "server" {
                let port = published(&world)?;
                world.accept(0, &port)?.disconnect()?;
                return world.accept(0, &port)?.receive_from::<u8>(ANY_SOURCE, 0).map(drop);
            }
            let server = call(&world)?;
            if role() == "polite" {
                server.disconnect()?;
            }
            world.abort(if role() == "polite" { 4 } else { 5 })
        })
        .unwrap()
    });
    let server = job(&program, "server", 2);
    assert_eq!(job(&program, "polite", 2).wait().unwrap().code(), Some(4));
    end(job(&program, "rude", 1)).assert_failed(5, "rank 0 aborted the job with code 5");
    end(server).assert_failed(5, "a connected job failed: rank 0 aborted the job with code 5");
}

#[test]
fn a_server_whose_launcher_is_killed_ends_its_client() {
    let program = program(|| {
        launch(1, |world| -> Result<()> {
            let other =
                if role() == "server" { world.accept(0, &published(&world)?)? } else { call(&world)? };
            other.try_barrier().map(|()| linger())
        })
        .unwrap()
    });
    let mut server = job(&program, "server", 2);
    let client = start(alone(&program).env("SERVICE", service()), 1);
    server.kill().unwrap();
    end(client).assert_failed(1, "a connected job failed: it ended without finalizing");
    assert!(!end(server).status.success());
}

#[test]
fn a_session_after_the_world_connects_like_the_world_unless_that_has() {
    let program = program(|| {
        let universe = rmpi_safe::initialize().unwrap();
        if role() == "server" {
            let (world, port) = (universe.world(), published(&universe.world()).unwrap());
            world.accept(0, &port).unwrap().disconnect().unwrap();
            world.accept(0, &port).unwrap().receive_from::<u8>(ANY_SOURCE, 0).unwrap();
        }
        if role() == "twice" {
            call(&universe.world()).unwrap().disconnect().unwrap();
        }
        drop(universe);
        let session = Session::new().unwrap();
        let server = call(&session.communicator("mpi://WORLD", "all").unwrap());
        if server.is_ok() {
            process::abort();
        }
        assert_error(server, ErrorClass::Port, "cannot connect again");
    });
    let server = job(&program, "server", 1);
    assert!(job(&program, "twice", 1).wait().unwrap().success());
    assert!(!end(job(&program, "once", 1)).status.success());
    end(server).assert_failed(1, "a connected job failed: it ended without finalizing");
}

/// Joins over the socket, which must be as quiet afterwards as before.
fn join_and_talk(mut socket: impl Read + Write + Send) -> Result<()> {
    let other = join(&mut socket)?;
    other.iter().try_for_each(converse)?;
    let mut next = [0; 4];
    socket.write_all(b"next").and(socket.read_exact(&mut next))?;
    assert_eq!(&next, b"next");
    println!("{:?}", other.map(|other| (other.size(), other.remote_size())));
    Ok(())
}

fn standard_input() -> io::Result<OwnedFd> {
    io::stdin().as_fd().try_clone_to_owned()
}

#[test]
fn the_ends_of_a_socket_join_unless_a_job_spans_nodes() {
    let program = program(|| {
        let main = |world: SimpleCommunicator| match world.rank() {
            0 => join_and_talk(TcpStream::from(standard_input()?)),
            _ => Ok(()),
        };
        launch(1, main).unwrap()
    });
    for (nodes, expected) in [("0", "Some((1, 1))"), ("0,1", "None")] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let ends =
            [TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0];
        let [near, far] = ends.map(OwnedFd::from);
        let first = rmpirun(&["-n", "2"]).args(&program).env("RMPI_PRETEND_NODES", nodes).stdin(near).spawn();
        assert_eq!(run(alone(&program).stdin(far)).lines(), [expected]);
        assert_eq!(end(first.unwrap()).lines(), [expected]);
    }
}

#[test]
fn a_process_on_another_machine_does_not_join() {
    let job = on_ranks(1, |_| {
        let (mut near, mut far) = UnixStream::pair()?;
        far.write_all(concat!("rmpi ", env!("CARGO_PKG_VERSION"), "\n\x05\0\0\0other").as_bytes())?;
        println!("{:?}", join(&mut near)?);
        Ok(())
    });
    assert_eq!(job.lines(), ["None"]);
}

#[test]
fn a_socket_that_carries_something_else_is_an_error() {
    let job = on_ranks(1, |_| {
        let (mut near, mut far) = UnixStream::pair()?;
        far.write_all(b"HTTP/1.1 400 Bad Request\r\n")?;
        assert_error(join(&mut near), ErrorClass::Io, "not this version of rmpi");
        drop(far);
        assert_error(join(&mut near), ErrorClass::Io, "cannot join over this socket");
        println!("done");
        Ok(())
    });
    assert_eq!(job.lines(), ["done"]);
}

#[test]
#[ignore = "needs root"]
fn another_user_can_neither_look_up_nor_connect_nor_join() {
    let job = on_ranks(1, |world| {
        if let Ok(port) = role().parse::<PortName>() {
            assert_error(PortName::lookup(&service()), ErrorClass::Name, "no port is published");
            assert_error(world.connect(0, port, None), ErrorClass::Port, "belongs to another user");
            return join_and_talk(UnixStream::from(standard_input()?));
        }
        let (mut port, (near, far)) = (Port::open()?, UnixStream::pair()?);
        port.publish(&service())?;
        let accept = world.start_accept(0, &port)?;
        let mut stranger = as_stranger(&port.name().to_string());
        let mut stranger = stranger.env("SERVICE", service()).stdin(OwnedFd::from(far)).spawn()?;
        join_and_talk(near)?;
        assert!(stranger.wait()?.success() && !accept.is_complete());
        Ok(())
    });
    assert_eq!(job.lines(), ["None"; 2]);
}

#[test]
fn tasks_run_while_a_spawn_an_accept_and_a_connect_are_awaited() {
    #[rmpi_async::main(ranks = 1)]
    async fn main(world: AsyncComm) -> Result<()> {
        let server = if let Some(parent) = world.parent() {
            parent.disconnect().await?;
            world.connect(0, role().parse::<PortName>()?, None).await?
        } else {
            let (port, spawner) = (Port::open()?, world.duplicate().await?);
            let accept = tokio::spawn(world.accept(0, &port));
            tokio::time::sleep(Duration::from_millis(10)).await;
            spawner.spawn_job(0, [again(&port.name().to_string(), 2)]).await?.disconnect().await?;
            accept.await.unwrap()?
        };
        println!("{}", server.all_reduce(1, Op::Sum).await?);
        server.disconnect().await
    }
    assert_eq!(run(&mut alone(&program(|| main().unwrap()))).lines(), ["1", "1", "2"]);
}
