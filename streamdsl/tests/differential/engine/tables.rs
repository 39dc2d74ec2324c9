use streamdsl::aggregate::Aggregator;
use streamdsl::builder::Table;
use streamdsl::time::Timed;

use super::Records;
use crate::case::{Changes, Grouping};
use crate::functions::*;
use crate::record::Rec;

macro_rules! grouped {
    ($groups:expr, $grouping:expr) => {
        match $grouping {
            Grouping::Totals => $groups.aggregate(Aggregator::<Totals>::new(), table_row).boxed(),
            Grouping::Extremes => {
                $groups.aggregate(Aggregator::<Extremes>::new(), table_row).boxed()
            }
            Grouping::Podium => {
                $groups.flat_aggregate(Aggregator::<Podium>::new(), table_row).boxed()
            }
        }
    };
}

pub fn table(
    records: Records<'_>,
    first: Grouping,
    second: Option<Grouping>,
    output: Changes,
) -> Records<'_> {
    let changes = match (first, second, output) {
        // Directly before `net`, a table aggregate leaves out the rows that would cancel.
        (Grouping::Podium, None, Changes::Net) => {
            let podium = Aggregator::<Podium>::new();
            let table = records.group_by(Rec::key).flat_aggregate(podium, table_row);
            table.net().boxed().to_changelog_stream()
        }
        _ => {
            let mut table: Table<'_, Rec, Timed> = grouped!(records.group_by(Rec::key), first);
            if let Some(second) = second {
                table = grouped!(table.group_by(second_group), second);
            }
            match output {
                Changes::All => table.to_changelog_stream(),
                Changes::Net => table.net().boxed().to_changelog_stream(),
                Changes::Upserts => table.to_upsert_stream(Rec::key).boxed(),
            }
        }
    };
    changes.map(|change| changed(change.kind, &change.row)).boxed()
}
