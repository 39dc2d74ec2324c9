//! What the example jobs share: their records and sample data.

#[cfg(feature = "kafka")]
pub mod kafka;
pub mod sample;

use streamdsl::prelude::*;

/// One event of an online shop, as in Taobao's UserBehavior data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserBehavior {
    /// Who acted.
    pub user: u64,
    /// On what.
    pub item: u64,
    /// The item's category.
    pub category: u32,
    /// `pv` for a page view, or `cart`, `fav` or `buy`.
    pub behavior: Text,
    /// When, in seconds since the epoch.
    pub seconds: i64,
}

/// A [`UserBehavior`] as `to_lake` writes it, with a time that other programs know for one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LakeRow {
    /// Who acted.
    pub user: u64,
    /// On what.
    pub item: u64,
    /// The item's category.
    pub category: u32,
    /// `pv` for a page view, or `cart`, `fav` or `buy`.
    pub behavior: Text,
    /// When.
    pub time: Timestamp,
}

impl From<UserBehavior> for LakeRow {
    fn from(UserBehavior { user, item, category, behavior, seconds }: UserBehavior) -> Self {
        Self { user, item, category, behavior, time: Timestamp::from_secs(seconds) }
    }
}

impl From<LakeRow> for UserBehavior {
    fn from(LakeRow { user, item, category, behavior, time }: LakeRow) -> Self {
        Self { user, item, category, behavior, seconds: time.as_millis().div_euclid(1000) }
    }
}

/// One reading of a thermometer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    /// The sensor.
    pub id: Text,
    /// When, in seconds since the epoch.
    pub seconds: i64,
    /// In degrees Celsius.
    pub temperature: f64,
}

/// One attempt to log in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Login {
    /// As whom.
    pub user: Text,
    /// When.
    pub time: Timestamp,
    /// Whether it succeeded.
    pub ok: bool,
}

/// An order that is yet to be paid.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    /// Its number.
    pub id: u64,
    /// When it was placed.
    pub time: Timestamp,
    /// Its price.
    pub cents: u64,
}

/// The payment for an [`Order`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Payment {
    /// The order's number.
    pub order: u64,
    /// When it was made.
    pub time: Timestamp,
}

/// One use of a payment card.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Charge {
    /// The card's token.
    pub card: Text,
    /// When.
    pub time: Timestamp,
    /// The kind of shop.
    pub shop: Text,
    /// The amount.
    pub cents: u64,
}

/// Which [`Charge`]s of one kind of shop are suspect.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FraudRule {
    /// The kind of shop.
    pub shop: Text,
    /// The most cents that are a small charge, if any are.
    pub small: Option<u64>,
    /// The fewest cents that are a large charge, if any are.
    pub large: Option<u64>,
}

/// One branch of a chain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shop {
    /// Its number.
    pub id: u32,
    /// Its name.
    pub name: Text,
}

/// One sale in a [`Shop`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sale {
    /// The shop's number.
    pub shop: u32,
    /// When.
    pub time: Timestamp,
    /// The amount.
    pub cents: u64,
}

/// A vehicle's position.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fix {
    /// Whose it is.
    pub vehicle: Text,
    /// When.
    pub time: Timestamp,
    /// Degrees north.
    pub lat: f64,
    /// Degrees east.
    pub lon: f64,
}

/// Points in a game.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// Whose they are.
    pub player: Text,
    /// How many, below zero for a penalty.
    pub points: i64,
}

/// The library's other pages are its own doctests. This one is here, where the Kafka tests are.
#[cfg(all(doctest, feature = "kafka"))]
#[doc = include_str!("../../docs/kafka.md")]
mod kafka_manual {}
