//! Gives each sample the label that says what it allocates.

use rustc_hash::FxHashMap;

use crate::module::OriginalOffset;
use crate::profile::{LabelSetId, LocationId, Profile, SampleId, TYPE_LABEL};
use crate::symbols::{CallPlace, Symbolizer, TypeNamer, is_library};
use crate::toolchain::AllocatingFrame;
use crate::wire::TypeNumber;

/// A debug build of a standard library takes up to a dozen calls to reach the allocator.
const MOST_LOCATIONS: usize = 16;

/// `numbers` has the samples whose type their runtime has given.
pub fn add(
    profile: &mut Profile,
    numbers: &FxHashMap<SampleId, TypeNumber>,
    symbolizer: &Symbolizer,
) {
    let mut finder = TypeFinder {
        profile,
        namer: TypeNamer::new(symbolizer),
        is_all_library: vec![None; profile.locations.len()],
        known: FxHashMap::default(),
        names: Vec::new(),
        ids: FxHashMap::default(),
    };
    let mut path = Path::default();
    let mut types = Vec::with_capacity(profile.samples.len());
    for sample in profile.sample_ids() {
        path.number = numbers.get(&sample).copied();
        finder.find_locations(sample, &mut path.locations);
        types.push(finder.type_of(&path));
    }

    let names = finder.names;
    let mut label_sets = FxHashMap::<(LabelSetId, TypeId), LabelSetId>::default();
    for (index, found) in types.into_iter().enumerate() {
        let Some(found) = found else {
            continue;
        };
        let others = profile.samples[index].labels;
        profile.samples[index].labels = *label_sets.entry((others, found)).or_insert_with(|| {
            let mut labels = profile.labels(others).clone();
            labels.push((TYPE_LABEL.to_owned(), names[found.0].clone()));
            profile.push_labels(labels)
        });
    }
}

/// A position in [`TypeFinder::names`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TypeId(usize);

/// All that a sample's type depends on.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Path {
    /// Innermost first, up to the first that has a frame of the user's.
    locations: Vec<LocationId>,
    number: Option<TypeNumber>,
}

struct TypeFinder<'p, 's, 'module> {
    profile: &'p Profile,
    namer: TypeNamer<'s, 'module>,
    /// By location, for those that have been looked at.
    is_all_library: Vec<Option<bool>>,
    known: FxHashMap<Path, Option<TypeId>>,
    names: Vec<String>,
    ids: FxHashMap<String, TypeId>,
}

impl TypeFinder<'_, '_, '_> {
    fn find_locations(&mut self, sample: SampleId, locations: &mut Vec<LocationId>) {
        let profile = self.profile;
        locations.clear();
        let innermost_first = profile.locations_of(profile.sample(sample).stack);
        for location in innermost_first.take(MOST_LOCATIONS) {
            locations.push(location);
            let is_all_library = self.is_all_library[location.index()].get_or_insert_with(|| {
                let lines = profile.location(location).lines.iter();
                let mut functions = lines.rev().map(|line| profile.function(line.function));
                functions.all(|function| is_library(&function.name, &function.file, &[]))
            });
            if !*is_all_library {
                break;
            }
        }
    }

    fn type_of(&mut self, path: &Path) -> Option<TypeId> {
        if let Some(&known) = self.known.get(path) {
            return known;
        }
        let found = self.name_of(path).map(|name| {
            *self.ids.entry(name).or_insert_with_key(|name| {
                self.names.push(name.clone());
                TypeId(self.names.len() - 1)
            })
        });
        self.known.insert(path.clone(), found);
        found
    }

    fn name_of(&self, path: &Path) -> Option<String> {
        let (mut frames, mut places) = (Vec::new(), Vec::new());
        for &location in &path.locations {
            let location = self.profile.location(location);
            for line in &location.lines {
                let function = self.profile.function(line.function);
                frames.push(AllocatingFrame {
                    name: &function.name,
                    symbol: &function.symbol,
                    file: &function.file,
                });
                places.push(CallPlace {
                    offset: OriginalOffset(location.address as u32),
                    line: line.line,
                });
            }
        }
        let number = path.number.map(|number| number.0);
        self.namer.name(&frames, &places, number)
    }
}
