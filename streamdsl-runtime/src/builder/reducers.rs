//! The reducers that keyed and windowed streams both have.

/// Defines the methods `reduce`, `sum`, `min`, `max` and their `_by` forms, whose streams have the plan
/// `$plan`. It must expand inside an `impl` that has `'a`, `T`, `M` and a method `evaluate`.
macro_rules! reducers {
    ($plan:ty) => {
        /// Combines the record so far with each later one.
        ///
        /// ```
        /// # use streamdsl::prelude::*;
        /// # let mut rows = Vec::new();
        /// stream!({
        ///     source([2, 3, 4]).key_by(|_| ()).reduce(|a, b| a * b).collect(&mut rows);
        /// })
        /// .run()?;
        /// assert_eq!(rows, [2, 6, 24]);
        /// # Ok::<(), BoxError>(())
        /// ```
        #[track_caller]
        pub fn reduce<F>(self, function: F) -> Stream<'a, T, M, $plan>
        where
            F: Fn(T, T) -> T + Send + Sync + 'a,
        {
            self.evaluate("reduce", $crate::operators::aggregate::InPlace($crate::operators::aggregate::Reduce(function)))
        }

        /// The first record, with the sum of all records in one field. An integer sum that does not
        /// fit stops the job. In `stream!` this is `sum(field)`.
        ///
        /// ```
        /// # use streamdsl::prelude::*;
        /// # let mut rows = Vec::new();
        /// stream!({
        ///     source([('a', 2), ('b', 3)]).key_by(|_| ()).sum(1).collect(&mut rows);
        /// })
        /// .run()?;
        /// assert_eq!(rows, [('a', 2), ('a', 5)]);
        /// # Ok::<(), BoxError>(())
        /// ```
        #[track_caller]
        pub fn sum<V, F>(self, field: F) -> Stream<'a, T, M, $plan>
        where
            V: $crate::operators::aggregate::fields::Summable + 'a,
            F: Fn(&mut T) -> &mut V + Send + Sync + 'a,
        {
            self.evaluate("sum", $crate::operators::aggregate::Sum(field, PhantomData))
        }

        reducers!(field $plan, min, false, "least", "('a', 1)");
        reducers!(field $plan, max, true, "greatest", "('a', 9)");
        reducers!(record $plan, min_by, false, false, "first record with the least", "('b', 1)");
        reducers!(record $plan, max_by, true, false, "first record with the greatest", "('c', 9)");
        reducers!(record $plan, min_by_last, false, true, "last record with the least", "('d', 1)");
        reducers!(record $plan, max_by_last, true, true, "last record with the greatest", "('e', 9)");
    };
    (field $plan:ty, $name:ident, $max:literal, $which:literal, $result:literal) => {
        #[doc = concat!("The first record, with the ", $which, " value of all records in one field.")]
        #[doc = concat!("`None` and NaN lose to any other value. In `stream!` this is `", stringify!($name), "(field)`.")]
        #[doc = reducers!(example $name, $result)]
        #[track_caller]
        pub fn $name<V, F>(self, field: F) -> Stream<'a, T, M, $plan>
        where
            V: PartialOrd + serde::Serialize + 'a,
            F: Fn(&mut T) -> &mut V + Send + Sync + 'a,
        {
            let reducer = $crate::operators::aggregate::Extreme::<F, V, $max>(field, PhantomData);
            self.evaluate(stringify!($name), $crate::operators::aggregate::InPlace(reducer))
        }
    };
    (record $plan:ty, $name:ident, $max:literal, $last:literal, $which:literal, $result:literal) => {
        #[doc = concat!("The ", $which, " `score`. `None` and NaN lose to any other value.")]
        #[doc = reducers!(example $name, $result)]
        #[track_caller]
        pub fn $name<V, F>(self, score: F) -> Stream<'a, T, M, $plan>
        where
            V: PartialOrd + serde::Serialize,
            F: Fn(&T) -> V + Send + Sync + 'a,
        {
            let reducer = $crate::operators::aggregate::ExtremeBy::<F, $max, $last>(score);
            self.evaluate(stringify!($name), $crate::operators::aggregate::InPlace(reducer))
        }
    };
    (example $name:ident, $result:literal) => {
        concat!(
            "\n```\n",
            "# use streamdsl::prelude::*;\n",
            "# let mut rows = Vec::new();\n",
            "let scores = [('a', 5), ('b', 1), ('c', 9), ('d', 1), ('e', 9)];\n",
            "stream!({\n",
            "    source(scores).key_by(|_| ()).count_window(5).", stringify!($name), "(1).collect(&mut rows);\n",
            "})\n",
            ".run()?;\n",
            "assert_eq!(rows, [", $result, "]);\n",
            "# Ok::<(), BoxError>(())\n",
            "```",
        )
    };
}

pub(super) use reducers;
