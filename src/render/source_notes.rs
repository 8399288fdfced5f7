//! Why source lines are not shown, or may be the wrong ones.

use crate::profile::Doubt;

pub fn not_found(file: &str) -> String {
    format!("{file} is not at hand. Name its folder with --source.")
}

pub fn changed(file: &str) -> String {
    format!("{file} has changed since this was profiled, so its lines are not shown.")
}

pub fn doubt(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::NewerThanModule => {
            "The file was saved after the module was built, so its lines may have moved."
        }
        Doubt::NewerThanProfile => {
            "The file was saved after this was profiled, so its lines may have moved."
        }
    }
}
