//! Replays the recordings of any number of instances into one profile.

use std::io::Read;
use std::sync::mpsc::Receiver;

use anyhow::{Context, Result, anyhow, bail};
use rustc_hash::FxHashMap;

use super::Prepared;
use super::header::{self, Header, ModuleId};
use super::recording::{self, Buffers, Record};
use crate::module::Wasm;
use crate::profile::{self, Part, Profile};
use crate::record::Recorder;
use crate::session::{Alarm, Author, watch_headroom};

/// Each takes about 130 kB.
const MOST_INSTANCES: usize = 20_000;

/// A module's position among those that are known.
type ModuleNumber = usize;

type FindOriginal = dyn Fn(&Header) -> Result<Wasm>;

struct Instance {
    module: ModuleNumber,
    recorder: Recorder,
    /// Whether the recording vouches for its end.
    is_done: bool,
    observe: Box<dyn FnMut(&Recorder)>,
    alarms: Option<Receiver<Alarm>>,
}

/// The instances of one recording, by their numbers in it.
#[derive(Default)]
pub struct Numbering(FxHashMap<u32, usize>);

#[derive(Default)]
pub struct Replay {
    modules: Vec<Prepared>,
    instances: Vec<Instance>,
    buffers: Buffers,
    /// In milliseconds since 1970. That of the first events, unless it is set before.
    pub start: Option<f64>,
    /// Where warnings about memory go, while the guests run.
    pub warn: Option<fn(&str)>,
    /// Finds the original of a module that a recording describes, and that was not added.
    pub find_original: Option<Box<FindOriginal>>,
}

/// A fault which says nothing against the recording.
#[derive(Debug)]
pub struct Unusable(anyhow::Error);

impl std::fmt::Display for Unusable {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl Replay {
    pub fn add_module(&mut self, module: Prepared) {
        self.modules.push(module);
    }

    pub fn is_empty(&self) -> bool {
        self.instances.is_empty()
    }

    /// How many instances may have had more events than the recordings hold.
    pub fn unfinished(&self) -> usize {
        self.instances
            .iter()
            .filter(|instance| !instance.is_done)
            .count()
    }

    /// Takes in a recording, or its next part. Says whether that ended where a record does.
    pub fn read(&mut self, input: &mut impl Read, numbering: &mut Numbering) -> Result<bool> {
        let mut buffers = std::mem::take(&mut self.buffers);
        while let Some((number, record)) = recording::next(input, &mut buffers)? {
            let instance = numbering
                .0
                .get(&number)
                .copied()
                .context("a record names an instance that was not begun");
            match record {
                Record::Start => numbering.0.clear(),
                Record::Instance {
                    module,
                    description,
                } => {
                    _ = numbering
                        .0
                        .insert(number, self.begin(&module, description)?)
                }
                Record::Events {
                    from,
                    to,
                    words,
                    is_whole,
                } => {
                    let replayed = self.replay(instance?, words, from, to);
                    if !is_whole {
                        // The events before the one that is cut are in the figures.
                        return Ok(false);
                    }
                    replayed?;
                }
                Record::Done => self.instances[instance?].is_done = true,
                Record::Cut => return Ok(false),
            }
        }
        self.buffers = buffers;
        Ok(true)
    }

    fn begin(&mut self, id: &ModuleId, description: &[u8]) -> Result<usize> {
        if self.instances.len() >= MOST_INSTANCES {
            bail!(Unusable(anyhow!(
                "there are more than {MOST_INSTANCES} instances; record a shorter run"
            )));
        }
        let module = self
            .modules
            .iter()
            .position(|module| module.id == *id)
            .unwrap_or(self.modules.len());
        if module == self.modules.len() {
            let header = header::decode(id, description)?;
            let find = self
                .find_original
                .as_ref()
                .context("a module was rewritten by memprofile instrument; use the original")?;
            let wasm = find(&header).map_err(|error| anyhow!(Unusable(error)))?;
            self.modules.push(Prepared {
                wasm,
                manifest: header.manifest,
                id: *id,
            });
        }
        let prepared = &self.modules[module];
        let mut instance = Instance {
            module,
            recorder: prepared.recorder(),
            is_done: false,
            observe: Box::new(|_| {}),
            alarms: None,
        };
        if self.warn.is_some() {
            let (observe, alarms) = watch_headroom(
                &prepared.wasm.layout(&[])?,
                prepared.manifest.sees_frees,
                None,
            );
            (instance.observe, instance.alarms) = (Box::new(observe), Some(alarms));
        }
        self.instances.push(instance);
        Ok(self.instances.len() - 1)
    }

    fn replay(&mut self, instance: usize, words: &[u32], from: f64, to: f64) -> Result<()> {
        let (start, instance) = (
            *self.start.get_or_insert(from),
            &mut self.instances[instance],
        );
        // A conversion to an integer makes any value one, and a year is far more than any run takes.
        let micros = |time: f64| (((time - start) * 1000.0) as u64).min(1 << 45);
        instance.is_done = false;
        instance
            .recorder
            .replay_batch(words, micros(from)..micros(to), &mut instance.observe)?;
        for (alarm, warn) in instance
            .alarms
            .iter()
            .flat_map(Receiver::try_iter)
            .zip(self.warn.iter().cycle())
        {
            let module = &self.modules[instance.module];
            warn(&alarm.describe(&Author::new(&module.original()?, &module.manifest, true)));
        }
        Ok(())
    }

    pub fn profile(&self, demangles: bool) -> Result<Profile> {
        let (mut parts, mut modules_named) = (Vec::new(), FxHashMap::<_, u32>::default());
        for (number, module) in self.modules.iter().enumerate() {
            let instances = self
                .instances
                .iter()
                .filter(|instance| instance.module == number);
            if instances.clone().next().is_none() {
                continue;
            }
            let name = match *modules_named
                .entry(module.wasm.file_name())
                .and_modify(|times| *times += 1)
                .or_insert(1)
            {
                1 => module.wasm.file_name(),
                times => format!("{} ({times})", module.wasm.file_name()),
            };
            let profiles =
                module.profiles(instances.map(|instance| &instance.recorder), demangles)?;
            parts.extend((1..).zip(profiles).map(|(count, profile): (u32, _)| Part {
                module: name.clone(),
                instance: format!("{name}#{count}"),
                profile,
            }));
        }
        profile::merge(parts)
    }
}
