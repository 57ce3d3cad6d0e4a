//! All integration tests, in one binary so that they link once. `scripts/test` installs the tools that they run.

mod support;
mod whole_loop;
