//! The report tools.

use crate::tool::Tool;

pub const INSTRUCTIONS: &str = "Dossier also keeps living reports.";

pub static TOOLS: &[Tool] = &[];
