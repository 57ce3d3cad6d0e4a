//! A post-link layout optimizer.
