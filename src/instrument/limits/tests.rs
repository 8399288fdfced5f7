//! The limits at which a whole module is too slow to rewrite in a test, and the faults that no known
//! module brings about. `tests/cli/engine_limits.rs` has the rest.

use wasm_encoder::{Encode, Module, RawSection, SectionId};

use super::*;

fn refusal(rewritten: &[u8]) -> String {
    let offsets = OffsetMap::default();
    check_rewritten(
        &Layout::default(),
        rewritten,
        &offsets,
        &[],
        Embedding::Alone,
    )
    .unwrap_err()
    .to_string()
}

#[test]
fn a_count_that_is_past_its_limit_is_put_down_to_the_additions() {
    for (section, count, limit) in [
        (SectionId::Type, 1_000_001u32, "1,000,000 types"),
        (SectionId::Function, 1_000_001, "1,000,000 functions"),
        (SectionId::Global, 1_000_001, "1,000,000 globals"),
        (SectionId::DataCount, 100_001, "100,000 data segments"),
    ] {
        // The validator looks at a section's count before its entries.
        let mut data = Vec::new();
        count.encode(&mut data);
        let mut module = Module::new();
        module.section(&RawSection {
            id: section.into(),
            data: &data,
        });
        let message = refusal(&module.finish());
        let expected = format!("memprofile's additions take the module past the limit of {limit}");
        assert!(message.starts_with(&expected), "{message}");
    }
}

#[test]
fn invalid_code_in_a_rewritten_module_is_our_fault() {
    let message = refusal(&wat::parse_str("(module (func drop))").unwrap());
    assert!(message.contains("type mismatch"), "{message}");
    assert!(message.contains("the fault is memprofile's"), "{message}");
}

#[test]
fn only_javascript_and_a_component_limit_a_modules_size() {
    let component = Embedding::Component {
        number: Default::default(),
        has_adapter: false,
        has_tasks: false,
    };
    for embedding in [Embedding::Hosted(Host::Page), component] {
        assert!(check_size(1 << 30, embedding).is_ok());
        assert!(check_size((1 << 30) + 1, embedding).is_err());
    }
    assert!(check_size((1 << 30) + 1, Embedding::Alone).is_ok());
}
