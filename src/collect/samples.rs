//! Turns the recorder's tree of contexts into a profile's stacks and samples.

use rustc_hash::FxHashMap;

use super::module::Yielding;
use super::scripts::Scripts;
use super::site_frames::{frames_at, interpreted_frame, marker};
use super::type_labels;
use crate::instrument::Manifest;
use crate::module::OriginalOffset;
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, CUT_FRAME, EMPTY_STACK, INUSE_OBJECTS, INUSE_SPACE, Labels,
    LocationId, NO_LABELS, Names, PEAK_OBJECTS, PEAK_SPACE, PHASE_LABEL, Profile, ProfileBuilder,
    Sample, SampleId, SampleType, StackId, TEMP_OBJECTS, THREAD_LABEL, UNKNOWN_CALLER_FRAME,
};
use crate::record::{CallerFrame, ContextId, Figures, InterpretedId, Recorded, Step};
use crate::symbols::{Frame, Symbolizer, Twin};
use crate::toolchain::Interpreter;
use crate::wire::{ScriptId, SiteId, SiteKind};

/// The name and the unit of each sample type.
const SAMPLE_TYPES: [(&str, &str); 7] = [
    (ALLOC_OBJECTS, "count"),
    (ALLOC_SPACE, "bytes"),
    (INUSE_OBJECTS, "count"),
    (INUSE_SPACE, "bytes"),
    (PEAK_OBJECTS, "count"),
    (PEAK_SPACE, "bytes"),
    (TEMP_OBJECTS, "count"),
];
/// The position of [`ALLOC_SPACE`].
const DEFAULT_TYPE: usize = 1;
/// This many of the first types hold even where frees are not seen.
pub const TYPES_WITHOUT_FREES: usize = 2;
/// And this many where a collector frees the blocks, some time after they have died.
const TYPES_WITH_COLLECTOR: usize = 4;

/// How many of the first sample types a module's profiles have.
pub fn type_count(manifest: &Manifest) -> usize {
    if manifest.sees_frees {
        SAMPLE_TYPES.len()
    } else if manifest.has_collector {
        TYPES_WITH_COLLECTOR
    } else {
        TYPES_WITHOUT_FREES
    }
}

/// In the order of [`SAMPLE_TYPES`].
fn values(figures: &Figures) -> [i64; SAMPLE_TYPES.len()] {
    let Figures {
        allocated,
        live,
        peak,
        temporary,
    } = *figures;
    [
        allocated.objects,
        allocated.bytes,
        live.objects,
        live.bytes,
        peak.objects,
        peak.bytes,
        temporary,
    ]
    .map(|value| value as i64)
}

/// Which sample each context became. Marks and leak scans name stacks by their samples.
pub struct SampleOfContext(Vec<SampleId>);

impl SampleOfContext {
    /// Means nothing for a context that got no sample.
    pub fn get(&self, context: ContextId) -> SampleId {
        self.0[context.index()]
    }

    pub fn iter(&self) -> impl Iterator<Item = (ContextId, SampleId)> {
        ContextId::all().zip(self.0.iter().copied())
    }
}

/// Where the frames of a module's stacks get their names.
#[derive(Clone, Copy)]
pub struct Naming<'a, 'module> {
    pub symbolizer: &'a Symbolizer<'module>,
    pub scripts: &'a Scripts,
    pub interpreter: Option<&'a dyn Interpreter>,
    pub yielding: Yielding,
    pub names: Names,
}

pub fn build(
    recorded: &Recorded,
    manifest: &Manifest,
    naming: Naming,
) -> (Profile, SampleOfContext) {
    let symbolizer = naming.symbolizer;
    let type_count = type_count(manifest);
    let sample_types = SAMPLE_TYPES[..type_count]
        .iter()
        .map(|(name, unit)| SampleType::new(name, unit))
        .collect();
    let period = (SampleType::new("space", "bytes"), 1);
    let no_figures = Figures::default();
    let figures = figures_by_context(recorded, &no_figures);
    let tree = UsedTree::new(recorded, &figures);
    let calls = used_calls(recorded, manifest, &tree);
    symbolizer.check_against_code(&calls);
    let twins = symbolizer.merged_callees(&calls);
    let mut stacks = StackBuilder {
        profile: ProfileBuilder::new(sample_types, DEFAULT_TYPE, period),
        recorded,
        manifest,
        naming,
        twins: &twins,
        twin_called_at: FxHashMap::default(),
        site_locations: FxHashMap::default(),
        marker_locations: FxHashMap::default(),
        script_locations: FxHashMap::default(),
        caller_stacks: FxHashMap::default(),
        interpreted_locations: FxHashMap::default(),
        is_in_interpreted: vec![false; recorded.contexts.len()],
    };

    let mut samples = vec![SampleId::default(); figures.len()];
    let mut type_numbers = FxHashMap::default();
    // Depth first, so that neighbouring samples share their stacks and compress well.
    let empty = Sample {
        stack: EMPTY_STACK,
        labels: NO_LABELS,
    };
    let mut pending = vec![(ContextId::ROOT, empty)];
    while let Some((context, parent)) = pending.pop() {
        let sample = stacks.extend(parent, context);
        if let Some(figures) = figures[context.index()] {
            let id = stacks
                .profile
                .add_sample(sample, &values(figures)[..type_count]);
            samples[context.index()] = id;
            if let Step::Type(number) = recorded.contexts[context.index()].step()
                && manifest.traced.is_none()
            {
                type_numbers.insert(id, number);
            }
        }
        if let Some(sibling) = tree.next_sibling[context.index()] {
            pending.push((sibling, parent));
        }
        if let Some(child) = tree.first_child[context.index()] {
            pending.push((child, sample));
        }
    }
    let mut profile = stacks.profile.finish(Names::Demangled);
    type_labels::add(&mut profile, &type_numbers, symbolizer);
    if naming.names == Names::Raw {
        for function in &mut profile.functions {
            function.name = Names::Raw.of(&function.symbol);
        }
    }
    (profile, SampleOfContext(samples))
}

/// The figures of each context that is to have a sample. Those that a finding names get one even
/// if they allocated nothing.
fn figures_by_context<'a>(
    recorded: &'a Recorded,
    no_figures: &'a Figures,
) -> Vec<Option<&'a Figures>> {
    let mut by_context = vec![None; recorded.contexts.len()];
    for context in recorded.contexts_in_findings() {
        by_context[context.index()] = Some(no_figures);
    }
    for (context, figures) in &recorded.figures {
        by_context[context.index()] = Some(figures);
    }
    by_context
}

/// Where the calls are that lead to a sample.
fn used_calls(recorded: &Recorded, manifest: &Manifest, tree: &UsedTree) -> Vec<OriginalOffset> {
    let mut is_used = vec![false; manifest.sites.len()];
    for context in tree.contexts() {
        if let Step::Call(site) = recorded.contexts[context.index()].step() {
            let mut next = Some(site);
            while let Some(site) = next {
                is_used[site.index()] = true;
                next = manifest.sites[site.index()].implied;
            }
        }
    }
    let sites = manifest.sites.iter().zip(is_used);
    sites
        .filter(|(site, is_used)| {
            *is_used && matches!(site.kind, SiteKind::Call | SiteKind::AllocatorCall)
        })
        .map(|(site, _)| site.offset)
        .collect()
}

/// The contexts that lead to a sample, with links from each to its children.
struct UsedTree {
    first_child: Vec<Option<ContextId>>,
    next_sibling: Vec<Option<ContextId>>,
}

impl UsedTree {
    fn new(recorded: &Recorded, figures: &[Option<&Figures>]) -> Self {
        let mut first_child = vec![None; figures.len()];
        let mut next_sibling = vec![None; figures.len()];
        // Backwards, so that a context is reached after all of its children.
        for index in (1..figures.len()).rev() {
            if figures[index].is_some() || first_child[index].is_some() {
                let parent = recorded.contexts[index].parent;
                next_sibling[index] =
                    first_child[parent.index()].replace(ContextId::from_index(index));
            }
        }
        Self {
            first_child,
            next_sibling,
        }
    }

    /// All but the root, in no order.
    fn contexts(&self) -> impl Iterator<Item = ContextId> {
        let links = self.first_child.iter().chain(&self.next_sibling);
        links.flatten().copied()
    }
}

/// Adds stacks to a profile, and names each call site the first time that it is met.
struct StackBuilder<'a, 'module> {
    profile: ProfileBuilder<'a>,
    recorded: &'a Recorded,
    manifest: &'a Manifest,
    naming: Naming<'a, 'module>,
    /// By the offset of a call, the merged function that it means.
    twins: &'a FxHashMap<OriginalOffset, Twin>,
    /// The offsets of the locations that are among those calls.
    twin_called_at: FxHashMap<LocationId, OriginalOffset>,
    /// A site in merged code has one more location for each call of a twin that leads to it.
    /// So has a site that is met below an interpreted frame.
    site_locations: FxHashMap<(SiteId, Option<OriginalOffset>, bool), LocationId>,
    interpreted_locations: FxHashMap<InterpretedId, LocationId>,
    /// By context, for those that have been added.
    is_in_interpreted: Vec<bool>,
    marker_locations: FxHashMap<&'static str, LocationId>,
    /// By a script, a line, a column and a function.
    script_locations: FxHashMap<(ScriptId, u32, u32, &'a str), LocationId>,
    /// What each stack becomes with a run of JavaScript's frames inside it.
    caller_stacks: FxHashMap<(StackId, CallerFrame), StackId>,
}

impl StackBuilder<'_, '_> {
    /// The stack and the labels of a context, given those of its parent.
    fn extend(&mut self, mut sample: Sample, context: ContextId) -> Sample {
        if context == ContextId::ROOT {
            return sample;
        }
        let node = self.recorded.contexts[context.index()];
        let is_in_interpreted = matches!(node.step(), Step::Interpreted(_))
            || self.is_in_interpreted[node.parent.index()];
        self.is_in_interpreted[context.index()] = is_in_interpreted;
        match node.step() {
            Step::Call(site) => {
                // The log leaves out the sites that always follow this one.
                let mut next = Some(site);
                while let Some(site) = next {
                    let location = self.location_of(site, sample.stack, is_in_interpreted);
                    sample.stack = self.profile.add_stack(sample.stack, location);
                    next = self.manifest.sites[site.index()].implied;
                }
            }
            Step::Caller(frame) => sample.stack = self.add_callers(sample.stack, frame),
            Step::Interpreted(id) => sample.stack = self.add_interpreted(sample.stack, id),
            Step::Type(_) => {}
            Step::Cut => sample.stack = self.add_marker(sample.stack, CUT_FRAME),
            Step::Phase(_) => {
                let labels = self.phase_label(context);
                if !labels.is_empty() {
                    sample.labels = self.profile.add_labels(labels);
                }
            }
            Step::Thread(thread) => {
                let mut labels = self.phase_label(node.parent);
                labels.push((THREAD_LABEL.to_owned(), thread.name()));
                sample.labels = self.profile.add_labels(labels);
            }
        }
        sample
    }

    /// Empty unless the context's own step is a phase with a name. An empty name only ends a phase.
    fn phase_label(&self, context: ContextId) -> Labels {
        let name = match self.recorded.contexts[context.index()].step() {
            Step::Phase(phase) => self.recorded.phases.name(phase),
            _ => "",
        };
        if name.is_empty() {
            return Labels::new();
        }
        vec![(PHASE_LABEL.to_owned(), name.to_owned())]
    }

    fn add_marker(&mut self, stack: StackId, name: &'static str) -> StackId {
        let location = *self
            .marker_locations
            .entry(name)
            .or_insert_with(|| self.profile.add_location(0, marker(name)));
        self.profile.add_stack(stack, location)
    }

    fn add_interpreted(&mut self, stack: StackId, id: InterpretedId) -> StackId {
        let location = *self.interpreted_locations.entry(id).or_insert_with(|| {
            let frame = interpreted_frame(id, &self.recorded.interpreted, self.naming.interpreter);
            self.profile.add_location(0, vec![frame])
        });
        self.profile.add_stack(stack, location)
    }

    /// Adds a frame of JavaScript after all those outside it, of which there are only so many.
    fn add_callers(&mut self, stack: StackId, frame: CallerFrame) -> StackId {
        if let Some(&known) = self.caller_stacks.get(&(stack, frame)) {
            return known;
        }
        let extended = match frame {
            CallerFrame::Nothing => stack,
            CallerFrame::Unknown => self.add_marker(stack, UNKNOWN_CALLER_FRAME),
            CallerFrame::Known(id) => {
                let (caller, outer) = self.recorded.callers.get(id);
                let outside = self.add_callers(stack, outer);
                let position = (caller.script, caller.line, caller.column, &*caller.function);
                let location = *self.script_locations.entry(position).or_insert_with(|| {
                    let frames = vec![self.naming.scripts.frame_of(caller)];
                    self.profile.add_location(0, frames)
                });
                self.profile.add_stack(outside, location)
            }
        };
        self.caller_stacks.insert((stack, frame), extended);
        extended
    }

    /// `callers` is the stack around the site.
    fn location_of(&mut self, id: SiteId, callers: StackId, is_in_interpreted: bool) -> LocationId {
        let call = self.profile.innermost_location(callers);
        let call_of_twin = call.and_then(|call| self.twin_called_at.get(&call).copied());
        let key = (id, call_of_twin, is_in_interpreted);
        if let Some(&location) = self.site_locations.get(&key) {
            return location;
        }
        let site = &self.manifest.sites[id.index()];
        let mut frames = frames_at(site, self.naming.symbolizer);
        if let Some(call) = call_of_twin {
            self.twins[&call].take_over(&mut frames);
        }
        let naming = self.naming;
        naming.yielding.tag(&mut frames, site, naming.symbolizer);
        if is_in_interpreted {
            frames.iter_mut().for_each(Frame::tag_as_interpreters);
        }
        let location = self.profile.add_location(site.offset.0.into(), frames);
        self.site_locations.insert(key, location);
        if self.twins.contains_key(&site.offset) {
            self.twin_called_at.insert(location, site.offset);
        }
        location
    }
}
