//! All integration tests, in one binary so that they link once. `scripts/test` installs the tools that they run.

mod address_map;
mod bad_input;
mod binaries;
mod cargo;
mod commands;
mod counts;
mod debug_files;
mod drop_in;
mod forecast;
mod frequencies;
mod kernel;
mod landing_pads;
mod layout_files;
mod layout_levers;
mod layout_repair;
mod layout_search;
mod manual;
mod matching;
mod merging;
mod names;
mod optimize;
mod perf_forms;
mod previous_layout;
mod processes;
mod quirks;
mod real_perf;
<<<<<<< HEAD
mod report_page;
=======
mod saved;
>>>>>>> ac40e2a (Write block hashes for clang's matching, keep runs in a second round, and test and document saved profiles)
mod scale;
mod second_round;
mod several_binaries;
mod show;
mod show_sites;
mod spe;
mod stale;
mod support;
mod text_formats;
mod verify;
mod whole_loop;
