//! Lists, a page at a time.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::problem::Problem;
use crate::limits;
use crate::text::quoted;

const DEFAULT_ITEMS: usize = 100;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Send it as `cursor` for the next page. Null on the last one.
    pub next_cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    cursor: Option<String>,
    /// 100 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

impl Paging {
    pub fn cursor<T: FromStr>(&self) -> Result<Option<T>, Problem> {
        let read = |text: &String| {
            text.parse().map_err(|_| {
                Problem::invalid(format!("cursor: {} is not a next_cursor of this list", quoted(text)))
            })
        };
        self.cursor.as_ref().map(read).transpose()
    }

    /// How many items to fetch: one more than a page, which shows whether another page follows.
    pub fn fetch(&self) -> Result<u16, Problem> {
        match self.limit.unwrap_or(DEFAULT_ITEMS) {
            limit @ 1..=limits::PAGE_ITEMS => Ok(limit as u16 + 1),
            _ => Err(Problem::invalid(format!("limit: write a number from 1 to {}", limits::PAGE_ITEMS))),
        }
    }

    pub fn page<T>(&self, mut items: Vec<T>, cursor_of: impl Fn(&T) -> String) -> axum::Json<Page<T>> {
        let limit = self.limit.unwrap_or(DEFAULT_ITEMS);
        let has_more = items.len() > limit;
        items.truncate(limit);
        axum::Json(Page { next_cursor: items.last().filter(|_| has_more).map(cursor_of), items })
    }
}
