//! Runs a script: settings, DDL, and each statement's plan and commit.
