//! All integration tests, in one binary so that they link once. `scripts/test` installs the tools that they run.

mod address_map;
mod bad_input;
mod binaries;
mod commands;
mod counts;
mod debug_files;
mod drop_in;
mod frequencies;
mod kernel;
mod landing_pads;
mod layout_levers;
mod layout_repair;
mod layout_search;
mod matching;
mod names;
mod perf_forms;
mod processes;
mod quirks;
mod real_perf;
mod scale;
mod second_round;
mod several_binaries;
mod spe;
mod support;
mod text_formats;
mod whole_loop;
