//! Our end of the [channel](crate::wire::channel) to the program's threads.
//!
//! The kernel closes a pipe when its other end dies, so neither side can wait for one that has
//! gone. Nothing here blocks, so one thread that is stuck holds up no other.

use std::io::{self, Read, Write};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

use super::connection::{Connection, Message, ProcessId};
use super::folder::Folder;
use super::pipe::NamedPipe;
use crate::hosts::loaded::Answer;
use crate::wire::channel::{COMPLAINT, DOOR, KNOCK, NO_TICKET, TICKETS};

/// Linux gives a user 64 MiB for all pipes, and the program's own need some of that. A
/// connection's two take 2 MiB.
const MOST_LARGE_CONNECTIONS: usize = 12;

pub struct Channel {
    door: NamedPipe,
    tickets: NamedPipe,
    last_ticket: u32,
    connections: Vec<Connection>,
    /// The processes that had a connection close in the last round.
    leaving: Vec<ProcessId>,
}

/// What a round has shown, apart from messages.
#[derive(Default)]
pub struct News {
    /// All that these have sent has been handled.
    pub ended: Vec<ProcessId>,
    /// Why a thread of the program has no connection.
    pub fault: Option<Fault>,
}

pub enum Fault {
    Ours(io::Error),
    Theirs,
}

impl Channel {
    pub fn new(folder: &Folder) -> io::Result<Self> {
        Ok(Self {
            door: NamedPipe::create(folder.pipe(DOOR))?,
            tickets: NamedPipe::create(folder.pipe(TICKETS))?,
            last_ticket: NO_TICKET,
            connections: Vec::new(),
            leaving: Vec::new(),
        })
    }

    /// Waits up to `patience` for anything to happen, and then handles all that has been sent.
    pub fn run_round(
        &mut self,
        folder: &Folder,
        patience: Duration,
        mut handle: impl FnMut(Message) -> Option<Answer>,
    ) -> News {
        let ready = self.wait(patience);
        for (connection, is_ready) in self.connections.iter_mut().zip(ready) {
            if is_ready {
                connection.exchange(&mut handle);
            }
        }
        self.enlarge_busy_pipes();
        News {
            ended: self.take_ended_processes(),
            fault: self.answer_door(folder),
        }
    }

    /// Says for each connection whether it may have something to do.
    fn wait(&self, patience: Duration) -> Vec<bool> {
        let mut awaited: Vec<_> = self.connections.iter().map(Connection::awaited).collect();
        awaited.push(PollFd::new(&self.door.both_ends, PollFlags::IN));
        let timeout = Timespec::try_from(patience).unwrap_or_default();
        // A signal can end the wait early.
        let is_unknown = rustix::event::poll(&mut awaited, Some(&timeout)).is_err();
        let is_ready = |pipe: &PollFd| is_unknown || !pipe.revents().is_empty();
        awaited.iter().map(is_ready).collect()
    }

    fn enlarge_busy_pipes(&mut self) {
        let large = self.connections.iter().filter(|it| it.has_large_pipes);
        let room = MOST_LARGE_CONNECTIONS - large.count();
        let connections = self.connections.iter_mut();
        let cramped = connections.filter(|it| it.is_busy && !it.has_large_pipes);
        for connection in cramped.take(room) {
            connection.enlarge_pipes();
        }
    }

    /// A process has ended one round after its last connection closed. Until then, a thread's
    /// greeting and its messages may lie unread.
    fn take_ended_processes(&mut self) -> Vec<ProcessId> {
        let mut ended = std::mem::take(&mut self.leaving);
        ended.retain(|&process| {
            !self
                .connections
                .iter()
                .any(|it| it.process == Some(process))
        });
        let closed = self.connections.extract_if(.., |it| it.is_closed);
        self.leaving.extend(closed.filter_map(|it| it.process));
        ended
    }

    /// Every knock gets a ticket, since the thread waits for one.
    fn answer_door(&mut self, folder: &Folder) -> Option<Fault> {
        let mut callers = Vec::new();
        // It ends in an error, as we hold the other end too.
        _ = self.door.both_ends.read_to_end(&mut callers);
        let mut fault = None;
        for caller in callers {
            if caller == COMPLAINT {
                fault.get_or_insert(Fault::Theirs);
                continue;
            }
            self.last_ticket += 1;
            let ticket = match Connection::new(folder, self.last_ticket) {
                Ok(connection) => {
                    self.connections.push(connection);
                    self.last_ticket
                }
                Err(error) => {
                    if caller == KNOCK {
                        fault = Some(Fault::Ours(error));
                    }
                    NO_TICKET
                }
            };
            // The pipe is full only if thousands of tickets lie unread, and any of those will do.
            _ = self.tickets.both_ends.write_all(&ticket.to_le_bytes());
        }
        fault
    }
}
