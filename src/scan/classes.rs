//! Sorts the blocks into Valgrind's four classes.
//!
//! Every block starts as definitely lost, which also means "not marked yet". Marking spreads along
//! pointers, from the most certain class to the least:
//!
//! 1. *Still reachable*: a root leads to the block through pointers to the starts of blocks.
//! 2. *Possibly lost*: a root leads to the block, but only by way of an interior pointer.
//! 3. *Indirectly lost*: no root leads to the block, but a definitely lost block does.
//!
//! The blocks that stay *definitely lost* are called leaders. Every indirectly lost block can be
//! reached from a leader, and no leader can be reached from another. So a lost cycle that nothing
//! else points to has exactly one.
//!
//! Step 3 takes two passes. Take three lost blocks, in the order of their addresses:
//!
//! ```text
//! A <--> B <-- C
//! ```
//!
//! The first pass makes A a leader and marks B. It then makes C a leader, but stops at B, which is
//! marked, and so does not see that C leads to A. Only a later leader can lead to an earlier one in
//! this way. So the second pass clears the marks and takes the leaders backwards: C marks B and A.

use super::graph::Graph;
use super::ids::{Node, Table};
use super::progress::{Progress, Stopped};
use crate::profile::LeakClass;

const UNMARKED: LeakClass = LeakClass::DefinitelyLost;

/// The class of each block's node. The entries of the top and the roots mean nothing.
pub fn classify(graph: &Graph, progress: &Progress) -> Result<Table<Node, LeakClass>, Stopped> {
    let mut marker = Marker {
        graph,
        progress,
        classes: Table::filled(UNMARKED, graph.node_count()),
        pending: Vec::new(),
        marks_made: 0,
    };
    marker.mark_still_reachable()?;
    marker.mark_possibly_lost()?;
    marker.mark_indirectly_lost()?;
    Ok(marker.classes)
}

struct Marker<'a> {
    graph: &'a Graph,
    progress: &'a Progress<'a>,
    classes: Table<Node, LeakClass>,
    /// The nodes whose edges have yet to be followed.
    pending: Vec<Node>,
    marks_made: usize,
}

impl Marker<'_> {
    fn mark_still_reachable(&mut self) -> Result<(), Stopped> {
        self.pending.push(Node::TOP);
        self.spread(LeakClass::StillReachable, Node::TOP)
    }

    fn mark_possibly_lost(&mut self) -> Result<(), Stopped> {
        for node in self.graph.nodes() {
            if self.classes[node] == LeakClass::StillReachable {
                self.pending.push(node);
            }
        }
        self.spread(LeakClass::PossiblyLost, Node::TOP)
    }

    fn mark_indirectly_lost(&mut self) -> Result<(), Stopped> {
        let mut leaders: Vec<Node> = self.graph.block_nodes().collect();
        self.spread_from_each_unmarked(&leaders)?;

        leaders.retain(|&node| self.classes[node] == UNMARKED);
        leaders.reverse();
        for class in self.classes.values_mut() {
            if *class == LeakClass::IndirectlyLost {
                *class = UNMARKED;
            }
        }
        self.spread_from_each_unmarked(&leaders)
    }

    /// Makes a leader of each candidate that is still unmarked when its turn comes.
    fn spread_from_each_unmarked(&mut self, candidates: &[Node]) -> Result<(), Stopped> {
        for &candidate in candidates {
            if self.classes[candidate] == UNMARKED {
                self.pending.push(candidate);
                self.spread(LeakClass::IndirectlyLost, candidate)?;
            }
        }
        Ok(())
    }

    /// Gives `class` to every unmarked node that the pending nodes lead to through unmarked nodes.
    /// `leader` stays unmarked even if a cycle leads back to it.
    fn spread(&mut self, class: LeakClass, leader: Node) -> Result<(), Stopped> {
        let follows_interior_pointers = class != LeakClass::StillReachable;
        while let Some(node) = self.pending.pop() {
            for edge in self.graph.edges(node) {
                if edge.is_interior() && !follows_interior_pointers {
                    continue;
                }
                let target = edge.target();
                if self.classes[target] == UNMARKED && target != leader {
                    self.classes[target] = class;
                    self.pending.push(target);
                    self.marks_made += 1;
                    self.progress.tick("Sorting blocks", self.marks_made)?;
                }
            }
        }
        Ok(())
    }
}
