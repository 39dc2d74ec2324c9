//! Migrates sliding windows that now share panes, and that version 1 kept as "whole windows". A whole
//! window is the same as a pane that is in just one window, so the values stay as they are.

use super::Migration;

pub(super) const TO_SHARED_PANES: Migration = Migration {
    from: ("whole windows", 1),
    to: ("shared panes", 1),
    relabel: |_| {},
    convert: |_, entry| Ok(vec![entry]),
};
