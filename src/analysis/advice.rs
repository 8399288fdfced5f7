//! What to change at a line, and what that would save. Every saving is counted from the run.

use rustc_hash::FxHashMap;

use super::holding::signed;
use super::summary::Summary;
use crate::profile::attribution::{Attribution, Place};
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, Blocks, FunctionId, Line, Profile, SampleId, Tests,
};
use crate::toolchain::TestAnswer;

/// A stack allocates in a loop from this many times on.
const LEAST_REPEATS: i64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Remedy {
    /// The line replaces buffers with larger ones. With their last size from the start, it would
    /// never have made the smaller.
    Reserve,
    /// No stack of the line ever has two blocks at once, so one block would do for each.
    Reuse,
}

impl Remedy {
    pub fn word(self) -> &'static str {
        match self {
            Self::Reserve => "reserve",
            Self::Reuse => "reuse",
        }
    }
}

pub struct Advice<'a> {
    pub remedy: Remedy,
    pub site: Place<'a>,
    pub saves: Blocks,
    /// The size of the largest block.
    pub largest_bytes: u64,
    /// The larger of the shares that it saves of all allocations and of all bytes.
    pub share: f64,
}

#[derive(Default)]
struct Saving {
    blocks: Blocks,
    largest_bytes: u64,
}

impl Saving {
    fn add(&mut self, blocks: Blocks, largest_bytes: u64) {
        self.blocks += blocks;
        self.largest_bytes = self.largest_bytes.max(largest_bytes);
    }
}

type SavingsByLine<'a> = FxHashMap<Place<'a>, Saving>;

/// The advice for the samples of a summary, with that which saves most first.
pub fn for_samples_of<'a>(summary: &Summary<'a>) -> Vec<Advice<'a>> {
    let (Some(count), Some(bytes)) = (summary.total(ALLOC_OBJECTS), summary.total(ALLOC_SPACE))
    else {
        return Vec::new();
    };
    let mut lines = OwnLines {
        attribution: &summary.attribution,
        is_standard: FxHashMap::default(),
        tests: summary
            .profile
            .is_of_tests()
            .then(|| Tests::new(summary.profile)),
    };
    let reserving = reserving(summary.profile, &mut lines);
    let mut reusing = reusing(summary.profile, &mut lines).unwrap_or_default();
    // The steps of a growing buffer follow one another too, and must not be saved twice.
    reusing.retain(|line, _| !reserving.contains_key(line));

    let share_of = |part: u64, whole: i64| part as f64 / whole.max(1) as f64;
    let mut all = Vec::new();
    for (remedy, savings) in [(Remedy::Reserve, reserving), (Remedy::Reuse, reusing)] {
        for (site, saving) in savings {
            let saves = saving.blocks;
            all.push(Advice {
                remedy,
                site,
                saves,
                largest_bytes: saving.largest_bytes,
                share: share_of(saves.objects, count).max(share_of(saves.bytes, bytes)),
            });
        }
    }
    all.sort_by(|one, other| {
        let by_place = || (one.site, one.remedy).cmp(&(other.site, other.remedy));
        other.share.total_cmp(&one.share).then_with(by_place)
    });
    all
}

/// Finds the lines at which the user can follow advice.
struct OwnLines<'s, 'a> {
    attribution: &'s Attribution<'a>,
    is_standard: FxHashMap<FunctionId, bool>,
    /// Present for a test program, whose `main` is in the user's file and is not theirs to change.
    tests: Option<Tests<'a>>,
}

impl<'a> OwnLines<'_, 'a> {
    /// Gives nothing for a sample that is filtered out, or whose buffer is a dependency's own affair.
    fn line_of(&mut self, sample: SampleId) -> Option<Place<'a>> {
        let (attribution, profile) = (self.attribution, self.attribution.profile);
        let charge = attribution.charge(sample);
        let test = self.tests.as_ref().map(|it| it.of(profile.sample(sample)));
        let is_wanted = charge.is_own()
            && attribution.passes_filters(sample)
            && test != Some(TestAnswer::Outside);
        let site = charge.site.filter(|_| is_wanted)?;
        let frames = attribution.frames(profile.sample(sample).stack);
        let mut called = frames.take_while(|&frame| frame != site);
        let is_direct = called.all(|Line { function, .. }| {
            let find = || profile.function(function).is_standard();
            *self.is_standard.entry(function).or_insert_with(find)
        });
        is_direct.then(|| attribution.place(site))
    }
}

fn reserving<'a>(profile: &Profile, lines: &mut OwnLines<'_, 'a>) -> SavingsByLine<'a> {
    let mut savings = SavingsByLine::default();
    for regrowth in profile.run.iter().flat_map(|run| &run.regrowth) {
        if let Some(line) = lines.line_of(SampleId(regrowth.sample)) {
            let replaced = regrowth.replaced.unwrap_or_default();
            let saving = savings.entry(line).or_default();
            saving.add(replaced, regrowth.largest_bytes);
        }
    }
    savings
}

fn reusing<'a>(profile: &Profile, lines: &mut OwnLines<'_, 'a>) -> Option<SavingsByLine<'a>> {
    let count = profile.type_index(ALLOC_OBJECTS)?;
    let bytes = profile.type_index(ALLOC_SPACE)?;
    let holdings = profile.holdings()?;
    let mut stacks_of_sample = vec![0; profile.samples.len()];
    for &sample in &holdings.samples {
        stacks_of_sample[sample as usize] += 1;
    }

    let mut savings = SavingsByLine::default();
    for stack in holdings.stacks() {
        let values = profile.values_of(stack.sample);
        // The values of stacks that were joined cannot be told apart.
        if stacks_of_sample[stack.sample.index()] == 1
            && !stack.has_overlapped
            && values[count] >= LEAST_REPEATS
            && let Some(line) = lines.line_of(stack.sample)
        {
            let all_but_the_largest = Blocks {
                objects: values[count] as u64 - 1,
                bytes: values[bytes]
                    .saturating_sub(signed(stack.most.bytes))
                    .max(0) as u64,
            };
            let saving = savings.entry(line).or_default();
            saving.add(all_but_the_largest, stack.most.bytes);
        }
    }
    Some(savings)
}
