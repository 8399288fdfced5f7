//! Valgrind's four classes.

use super::graph::{Graph, INTERIOR, Node, TOP};
use super::{Progress, Stopped};
pub use crate::profile::LeakClass as Class;

/// By node.
pub fn classify(graph: &Graph, progress: &Progress) -> Result<Vec<Class>, Stopped> {
    let mut classes = vec![Class::DefinitelyLost; graph.len()];
    let mut marked = 0;
    // Gives `class` to all that `starts` lead to and that has none yet, apart from the starts themselves.
    let mut flood = |classes: &mut [Class], pending: &mut Vec<Node>, class: Class, leader: Node| {
        while let Some(node) = pending.pop() {
            for edge in graph
                .edges(node)
                .iter()
                .filter(|&edge| class != Class::StillReachable || edge & INTERIOR == 0)
            {
                let target = edge & !INTERIOR;
                if classes[target as usize] == Class::DefinitelyLost && target != leader {
                    classes[target as usize] = class;
                    pending.push(target);
                    marked += 1;
                    progress.tick("Sorting blocks", marked)?;
                }
            }
        }
        Ok(())
    };
    let mut pending = vec![TOP];
    flood(&mut classes, &mut pending, Class::StillReachable, TOP)?;
    pending.extend(
        (0..graph.len() as Node).filter(|&node| classes[node as usize] == Class::StillReachable),
    );
    flood(&mut classes, &mut pending, Class::PossiblyLost, TOP)?;
    // A lost block is definitely lost unless another leads to it, and of a cycle that none leads to, one is.
    // The first pass may choose a cycle's leader before it meets what leads to that cycle, so the second
    // goes through the leaders backwards.
    let mut leaders: Vec<_> = graph.blocks().collect();
    for _ in 0..2 {
        classes
            .iter_mut()
            .filter(|class| **class == Class::IndirectlyLost)
            .for_each(|class| *class = Class::DefinitelyLost);
        for &node in &leaders {
            if classes[node as usize] == Class::DefinitelyLost {
                pending.push(node);
                flood(&mut classes, &mut pending, Class::IndirectlyLost, node)?;
            }
        }
        leaders.retain(|&node| classes[node as usize] == Class::DefinitelyLost);
        leaders.reverse();
    }
    Ok(classes)
}
