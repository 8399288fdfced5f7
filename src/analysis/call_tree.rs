//! The stacks of one profile, or of two, merged by function.

use rustc_hash::FxHashMap;

use super::identity::stable_name;
use crate::profile::attribution::{Attribution, NO_STACK, Place};
use crate::profile::{EMPTY_STACK, FunctionId, StackId};

pub const TREE_ROOT: u32 = 0;

pub struct TreeFunction<'a> {
    /// Its line is zero.
    pub place: Place<'a>,
    pub is_own: bool,
}

/// A parent comes before its children. The root's own entry means nothing.
pub struct CallTree<'a> {
    pub functions: Vec<TreeFunction<'a>>,
    /// Each node's parent and function.
    pub nodes: Vec<(u32, u32)>,
    /// Whether functions are matched as a diff matches them: by stable name alone.
    spans_builds: bool,
    function_numbers: FxHashMap<(String, &'a str), u32>,
    children: FxHashMap<(u32, u32), u32>,
}

/// Where one profile lies in the tree.
pub struct Grafted {
    /// By the profile's function.
    functions: Vec<Option<u32>>,
    /// By the profile's stack.
    nodes: Vec<Option<u32>>,
}

impl<'a> CallTree<'a> {
    pub fn new(spans_builds: bool) -> Self {
        let (functions, function_numbers, children) = Default::default();
        Self {
            functions,
            nodes: vec![(TREE_ROOT, 0)],
            spans_builds,
            function_numbers,
            children,
        }
    }

    pub fn graft(attribution: &Attribution) -> Grafted {
        let mut nodes = vec![None; attribution.profile.stacks.len()];
        nodes[EMPTY_STACK.index()] = Some(TREE_ROOT);
        Grafted {
            functions: vec![None; attribution.profile.functions.len()],
            nodes,
        }
    }

    /// The number of one of the profile's functions, or of the stand-in for none.
    pub fn function(
        &mut self,
        attribution: &Attribution<'a>,
        graft: &mut Grafted,
        function: Option<FunctionId>,
    ) -> u32 {
        let Some(function) = function else {
            return self.number(TreeFunction {
                place: NO_STACK,
                is_own: false,
            });
        };
        *graft.functions[function.index()].get_or_insert_with(|| {
            let place = attribution.site_place(Some(crate::profile::Line { function, line: 0 }));
            self.number(TreeFunction {
                place,
                is_own: attribution.is_own(function),
            })
        })
    }

    fn number(&mut self, function: TreeFunction<'a>) -> u32 {
        let Place {
            function: name,
            file,
            ..
        } = function.place;
        let key = if self.spans_builds {
            (stable_name(name), "")
        } else {
            (name.to_owned(), file)
        };
        *self.function_numbers.entry(key).or_insert_with(|| {
            self.functions.push(function);
            self.functions.len() as u32 - 1
        })
    }

    /// The node of a stack, which is added if it is new.
    pub fn node(
        &mut self,
        attribution: &Attribution<'a>,
        graft: &mut Grafted,
        stack: StackId,
    ) -> u32 {
        let stacks = &attribution.profile.stacks;
        let outwards =
            std::iter::successors(Some(stack), |&stack| Some(stacks[stack.index()].parent));
        let new: Vec<_> = outwards
            .take_while(|&stack| graft.nodes[stack.index()].is_none())
            .collect();
        for stack in new.into_iter().rev() {
            let mut node = graft.nodes[stacks[stack.index()].parent.index()].unwrap_or(TREE_ROOT);
            for frame in attribution.frames_at(stacks[stack.index()].location).rev() {
                let step = (
                    node,
                    self.function(attribution, graft, Some(frame.function)),
                );
                node = *self.children.entry(step).or_insert_with(|| {
                    self.nodes.push(step);
                    self.nodes.len() as u32 - 1
                });
            }
            graft.nodes[stack.index()] = Some(node);
        }
        graft.nodes[stack.index()].unwrap_or(TREE_ROOT)
    }
}
