//! Node as the host. Every Node process that the user's command starts loads our script, sends us
//! each module to be rewritten, and then sends the recordings of its instances.

mod channel;
mod connection;
mod folder;
mod measuring;
mod pipe;
mod process;
mod recordings;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use signal_hook::consts::SIGURG;

use super::loaded::{Answer, Modules};
use super::recording_reader::RecordingReader;
use super::{CommandLine, CommandOutput, LogSink};
use crate::diagnostic::Diagnostic;
use crate::instrument::Host;
use crate::instrument::Preparation;
use crate::wire::channel::{
    FINISH_MEASURING, OLD_NODE, PIECE, QUESTION, REJECTED, START_MEASURING, UNTOUCHED_INSTANCE,
};
use crate::wire::recording::{SCRIPT, ScriptSource};
use channel::{Channel, Fault};
use connection::Message;
use folder::Folder;
pub use measuring::Measurer;
pub use process::Process;
use recordings::Recordings;

const SCRIPT_MESSAGE: u32 = u32::from_le_bytes(*SCRIPT);
/// The kinds of message whose sender waits for an answer.
const QUESTIONS: [u32; 3] = [QUESTION, START_MEASURING, FINISH_MEASURING];

const CANNOT_WRITE: &str =
    "the temporary folder cannot be written; free some room, or set TMPDIR to another";
const FOLDER_CLEANED: &str = "files were removed from the temporary folder, so any process that \
                              started after that was not profiled; set TMPDIR to a folder that \
                              nothing cleans";
const NODE_CUT_OFF: &str = "a Node process could not reach memprofile, probably for lack of file \
                            descriptors; raise the limit with ulimit -n";

pub struct NodeHost {
    folder: Folder,
    /// A folder that outlasts the run, for a script that later processes may still load.
    lasting_folder: Option<PathBuf>,
    /// Set by the signal with which a process says that it may not use the folder.
    was_refused: Arc<AtomicBool>,
    /// Absent once the command has ended.
    channel: Option<Channel>,
    receiver: Receiver,
}

/// Takes in the messages of all threads.
struct Receiver {
    modules: Modules,
    recordings: Recordings,
    reader: RecordingReader,
    sink: Arc<dyn LogSink>,
    measurer: Arc<dyn Measurer>,
    /// The version of a Node that cannot run a rewritten module.
    old_node: Option<String>,
    /// The first reason why events were lost.
    fault: Option<String>,
}

impl NodeHost {
    pub fn new(
        preparation: Preparation,
        lasting_folder: Option<PathBuf>,
        sink: Arc<impl LogSink + Measurer + 'static>,
    ) -> Result<Self> {
        let was_refused = Arc::default();
        signal_hook::flag::register(SIGURG, Arc::clone(&was_refused))?;
        let mut reader = RecordingReader::new(sink.clone());
        reader.start_clock_now();
        let folder = Folder::new().context(CANNOT_WRITE)?;
        Ok(Self {
            channel: Some(Channel::new(&folder).context(CANNOT_WRITE)?),
            folder,
            lasting_folder,
            was_refused,
            receiver: Receiver {
                modules: Modules::new(preparation, Host::Node),
                recordings: Recordings::default(),
                reader,
                sink: sink.clone(),
                measurer: sink,
                old_node: None,
                fault: None,
            },
        })
    }

    /// Starts the user's command so that each Node process under it loads our script.
    pub fn start(&self, command: &CommandLine, output: &CommandOutput) -> Result<Process> {
        let lasting_folder = self.lasting_folder.as_deref();
        Process::start(
            command,
            self.folder.variables(command, lasting_folder),
            output,
        )
    }

    /// Deals with all the messages that have been sent, or waits up to `patience` for one. A fault
    /// of ours is kept for [`Self::diagnostics`], and does not stop the user's program.
    pub fn poll(&mut self, patience: Duration) -> Result<()> {
        let Some(channel) = &mut self.channel else {
            return Ok(());
        };
        let receiver = &mut self.receiver;
        let news = channel.run_round(&self.folder, patience, |message| receiver.handle(&message));
        for process in news.ended {
            if let Err(error) = receiver
                .recordings
                .end_process(process, &mut receiver.reader)
            {
                receiver.note_fault(format!("{error:#}"));
            }
        }
        match news.fault {
            Some(Fault::Ours(error)) => receiver.note_fault(format!(
                "no pipe could be made for a Node process: {error}; free some room in TMPDIR, or \
                 raise the limit on open files with ulimit -n"
            )),
            Some(Fault::Theirs) => receiver.note_fault(NODE_CUT_OFF.to_owned()),
            None => {}
        }
        if let Some(version) = &receiver.old_node {
            bail!(
                "Node {version} cannot run a module with two memories, which profiling needs; use \
                 Node 22 or later"
            );
        }
        Ok(())
    }

    /// Takes in the last messages of a command that has ended. A process that it left behind goes
    /// on unprofiled.
    pub fn finish(&mut self) -> Result<()> {
        self.poll(Duration::ZERO)?;
        if let Err(error) = self.receiver.reader.finish() {
            self.receiver.note_fault(format!("{error:#}"));
        }
        if !self.folder.is_whole() {
            self.receiver.fault = Some(FOLDER_CLEANED.to_owned());
        }
        self.channel = None;
        Ok(())
    }

    /// What there is to say about the run so far.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let Receiver {
            modules,
            reader,
            fault,
            ..
        } = &self.receiver;
        let mut diagnostics = self.receiver.diagnostics();
        if fault.is_none() && self.channel.is_none() && reader.has_unfinished_instances() {
            diagnostics.push(Diagnostic::ProcessUnfinished);
        }
        if self.was_refused.load(Ordering::SeqCst) {
            diagnostics.push(Diagnostic::ProcessNotPermitted);
        }
        if diagnostics.is_empty() && !reader.has_instances() {
            let is_filtered = modules.preparation.only.is_some();
            diagnostics.push(Diagnostic::NoModuleProfiled { is_filtered });
        }
        diagnostics
    }
}

impl Receiver {
    /// A question is answered whatever goes wrong, since the program waits for that.
    fn handle(&mut self, message: &Message) -> Option<Answer> {
        self.try_to_handle(message).unwrap_or_else(|error| {
            self.note_fault(format!("{error:#}"));
            QUESTIONS.contains(&message.kind).then(|| Answer::empty(0))
        })
    }

    fn try_to_handle(&mut self, message: &Message) -> Result<Option<Answer>> {
        let text = || String::from_utf8_lossy(message.payload).into_owned();
        match message.kind {
            QUESTION => {
                let answer = self.modules.answer(message.payload, &[], &mut self.reader);
                return answer.map(Some);
            }
            START_MEASURING | FINISH_MEASURING => {
                let doubts = self.diagnostics();
                let answer = measuring::answer(
                    message,
                    &self.recordings,
                    &self.reader,
                    &*self.measurer,
                    &doubts,
                );
                return answer.map(Some);
            }
            SCRIPT_MESSAGE => {
                let script = ScriptSource::parse(message.payload);
                self.sink
                    .add_script(&script.context("Node's message is damaged")?);
            }
            PIECE => self.recordings.add_piece(message, &mut self.reader)?,
            UNTOUCHED_INSTANCE => self.modules.note_untouched_instance(message.payload)?,
            REJECTED => self.modules.withdraw(message.number, &text())?,
            OLD_NODE => self.old_node = Some(text()),
            _ => bail!("Node's message is of an unknown kind"),
        }
        Ok(None)
    }

    /// The reasons so far to think that allocations have been missed.
    fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = self.modules.diagnostics();
        let lost = self.fault.clone();
        diagnostics.extend(lost.map(|cause| Diagnostic::EventsLost { cause }));
        diagnostics
    }

    fn note_fault(&mut self, cause: String) {
        self.fault.get_or_insert(cause);
    }
}
