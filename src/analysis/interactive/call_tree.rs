//! The stacks of one profile, or of two, merged by function and line.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::analysis::identity::stable_name;
use crate::profile::attribution::{Attribution, NO_STACK, Place};
use crate::profile::{EMPTY_STACK, FunctionId, Line, StackId, UNKNOWN_CALLER_FRAME};
use crate::symbols::{JAVASCRIPT, language_of};

/// A position in [`CallTree::nodes`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct NodeId(u32);

/// A position in [`CallTree::functions`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TreeFunctionId(pub u32);

const ROOT: NodeId = NodeId(0);

pub struct TreeFunction<'a> {
    pub name: &'a str,
    pub file: &'a str,
    /// Absent for the module's own code.
    pub language: Option<&'static str>,
    /// Whether it is the user's, and not a library's.
    pub is_own: bool,
}

/// A line of a function, as called from the stack of its parent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    pub parent: NodeId,
    pub function: TreeFunctionId,
    /// Zero if it is not known.
    pub line: u32,
}

/// What makes two functions one in the tree.
#[derive(Clone, Copy)]
pub enum FunctionIdentity {
    NameAndFile,
    /// The name as a diff has it, which holds from one build to the next.
    StableName,
}

pub struct CallTree<'a> {
    pub functions: Vec<TreeFunction<'a>>,
    /// The first is the root, whose own fields mean nothing. A parent comes before its children.
    pub nodes: Vec<Node>,
    identity: FunctionIdentity,
    /// By name and file.
    function_ids: FxHashMap<(String, &'a str), TreeFunctionId>,
    node_ids: FxHashMap<Node, NodeId>,
}

impl<'a> CallTree<'a> {
    pub(super) fn new(identity: FunctionIdentity) -> Self {
        let root = Node {
            parent: ROOT,
            function: TreeFunctionId(0),
            line: 0,
        };
        Self {
            functions: Vec::new(),
            nodes: vec![root],
            identity,
            function_ids: FxHashMap::default(),
            node_ids: FxHashMap::default(),
        }
    }

    fn intern_function(&mut self, place: Place<'a>, is_own: bool, symbol: &str) -> TreeFunctionId {
        let name = place.function;
        let key = match self.identity {
            FunctionIdentity::NameAndFile => (name.to_owned(), place.file),
            FunctionIdentity::StableName => (stable_name(name), ""),
        };
        *self.function_ids.entry(key).or_insert_with(|| {
            self.functions.push(TreeFunction {
                name,
                file: place.file,
                language: match name {
                    UNKNOWN_CALLER_FRAME => Some(JAVASCRIPT),
                    _ => language_of(symbol, place.file),
                },
                is_own,
            });
            TreeFunctionId(self.functions.len() as u32 - 1)
        })
    }

    fn intern_node(&mut self, node: Node) -> NodeId {
        *self.node_ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            NodeId(self.nodes.len() as u32 - 1)
        })
    }
}

/// Finds one profile's functions and stacks in a tree, and adds those that are new.
pub struct StackMapper<'tree, 'a> {
    tree: &'tree mut CallTree<'a>,
    attribution: &'tree Attribution<'a>,
    /// By the profile's function, for those that were asked for.
    functions: Vec<Option<TreeFunctionId>>,
    /// By the profile's stack, for those that were asked for and the stacks around them.
    nodes: Vec<Option<NodeId>>,
}

impl<'tree, 'a> StackMapper<'tree, 'a> {
    pub fn new(tree: &'tree mut CallTree<'a>, attribution: &'tree Attribution<'a>) -> Self {
        let mut nodes = vec![None; attribution.profile.stacks.len()];
        nodes[EMPTY_STACK.index()] = Some(ROOT);
        Self {
            tree,
            attribution,
            functions: vec![None; attribution.profile.functions.len()],
            nodes,
        }
    }

    pub fn function(&mut self, function: FunctionId) -> TreeFunctionId {
        *self.functions[function.index()].get_or_insert_with(|| {
            let place = self.attribution.place(Line::anywhere_in(function));
            let is_own = self.attribution.is_own(function);
            let symbol = &self.attribution.profile.function(function).symbol;
            self.tree.intern_function(place, is_own, symbol)
        })
    }

    /// The function that stands in where a sample has no frames.
    pub fn no_stack(&mut self) -> TreeFunctionId {
        let is_own = false;
        self.tree.intern_function(NO_STACK, is_own, "")
    }

    /// The node of a stack's innermost frame.
    pub fn node(&mut self, stack: StackId) -> NodeId {
        let attribution = self.attribution;
        // Go outwards to a stack that has a node, which the empty one does.
        let mut unmapped = Vec::new();
        let mut outer = stack;
        let mut node = loop {
            if let Some(known) = self.nodes[outer.index()] {
                break known;
            }
            unmapped.push(outer);
            outer = attribution.profile.stack(outer).parent;
        };
        for inner in unmapped.into_iter().rev() {
            let location = attribution.profile.stack(inner).location;
            for frame in attribution.frames_at(location).rev() {
                let function = self.function(frame.function);
                node = self.tree.intern_node(Node {
                    parent: node,
                    function,
                    line: frame.line,
                });
            }
            self.nodes[inner.index()] = Some(node);
        }
        node
    }
}
