//! A search that reads only the parts of the record where a match can be.

use std::ops::Range;

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use super::filter::Conditions;
use super::roll_up::overlapping;
use super::volumes::{VOLUME_SLICES, Wanted};
use super::{ID_LEAD, hour_of};
use crate::daemon::store::calls::relations::{CALLS, DECISIONS, REVISED};
use crate::daemon::store::decisions::SELECT_RECORDS;
use crate::daemon::store::sql::{Sql, comparable, sql};
use crate::daemon::store::{Connection, Store, StoreError};
use crate::protocol::{CallRecord, Order, Record, RecordFilter, first_id_at};

const SLICES_AT_ONCE: usize = VOLUME_SLICES;

pub struct Search<'a> {
    pub filter: &'a RecordFilter,
    /// That of the registered server which the filter's `server` stands for.
    pub own_name: Option<&'a str>,
    /// It starts past this id.
    pub cursor: Option<Uuid>,
    pub limit: i64,
    /// Looks at these decisions and no others.
    pub among: Option<&'a [Uuid]>,
}

impl Store {
    /// Its times are those at which the decisions were stored.
    pub async fn records(&self, search: Search<'_>) -> Result<Vec<Record>, StoreError> {
        let RecordFilter { since, until, .. } = *search.filter;
        let ids = since.map_or(Uuid::nil(), first_id_at)..until.map_or(Uuid::max(), first_id_at);
        Scan::new(&search, ids).read(DECISIONS, &mut self.connection().await?).await
    }

    /// Its times are those at which the calls were made, as in the counts.
    pub async fn calls(&self, search: Search<'_>) -> Result<Vec<CallRecord>, StoreError> {
        let RecordFilter { since, until, decision, ref reason, asked, would_be, .. } = *search.filter;
        let (since, until) = (since.map(comparable), until.map(comparable));
        let ids = since.map_or(Uuid::nil(), |since| first_id_at(since - ID_LEAD))..Uuid::max();
        let mut scan = Scan { since, until, ..Scan::new(&search, ids) };
        let mut read = self.read_transaction().await?;
        if decision.is_some() || reason.is_some() || asked.is_some() || would_be.is_some() {
            let revised = scan.matches("SELECT id FROM ", REVISED, scan.rest.clone(), search.limit);
            let revised: Vec<(Uuid,)> = revised.all(&mut read).await?;
            scan.unmarked = revised.into_iter().map(|(id,)| id).collect();
        }
        let firsts = scan.read(CALLS, &mut read).await?;
        read.calls_of(firsts).await
    }
}

fn after(id: Uuid) -> Uuid {
    Uuid::from_u128(id.as_u128().saturating_add(1))
}

struct Scan {
    conditions: Conditions,
    since: Option<DateTime<Utc>>,
    until: Option<DateTime<Utc>>,
    is_newest_first: bool,
    limit: i64,
    /// The ids that are yet to be looked at.
    rest: Range<Uuid>,
    /// Matches that the marks may not show, since those are of each decision's own verdict.
    unmarked: Vec<Uuid>,
    among: Option<Vec<Uuid>>,
}

impl Scan {
    fn new(search: &Search<'_>, mut rest: Range<Uuid>) -> Self {
        let is_newest_first = matches!(search.filter.order, Order::Newest);
        match search.cursor {
            Some(id) if is_newest_first => rest.end = rest.end.min(id),
            Some(id) => rest.start = rest.start.max(after(id)),
            None => {}
        }
        Self {
            conditions: Conditions::of(search.filter, search.own_name),
            since: None,
            until: None,
            is_newest_first,
            limit: search.limit,
            rest,
            unmarked: Vec::new(),
            among: search.among.map(<[_]>::to_vec),
        }
    }

    fn matches(&self, select: &'static str, relation: &'static str, ids: Range<Uuid>, limit: i64) -> Sql<'_> {
        let query = sql(select).then(relation).with(" WHERE id >= ", ids.start).with(" AND id < ", ids.end);
        let query = query.with_some(" AND at >= ", self.since).with_some(" AND at < ", self.until);
        let query =
            self.among.iter().fold(query, |query, ids| query.with_list(" AND id IN ", ids.iter().copied()));
        let sorted = if self.is_newest_first { " ORDER BY id DESC LIMIT " } else { " ORDER BY id LIMIT " };
        self.conditions.narrow(query).with(sorted, limit)
    }

    async fn read(
        mut self,
        relation: &'static str,
        read: &mut Connection,
    ) -> Result<Vec<Record>, StoreError> {
        if self.among.is_some() {
            return read
                .read_records(self.matches(SELECT_RECORDS, relation, self.rest.clone(), self.limit))
                .await;
        }
        let last_hour = self.until.map(|it| hour_of(it - TimeDelta::nanoseconds(1)));
        let (wanted, mut found) = (Wanted { marks: self.conditions.marks(), last_hour }, Vec::new());
        while !self.rest.is_empty() {
            for ids in self.next_to_read(&wanted, read).await? {
                let query = self.matches(SELECT_RECORDS, relation, ids, self.limit - found.len() as i64);
                found.extend(read.read_records(query).await?);
                if found.len() as i64 == self.limit {
                    return Ok(found);
                }
            }
        }
        Ok(found)
    }

    /// Takes some ids off `rest`, and gives them less the slices that cannot hold a match. No range spans two
    /// slices, so a poor plan of the database's costs little.
    async fn next_to_read(
        &mut self,
        wanted: &Wanted,
        read: &mut Connection,
    ) -> Result<Vec<Range<Uuid>>, StoreError> {
        self.skip_volumes(wanted, read).await?;
        let slices = self.next_slices(wanted, read).await?;
        let (is_last, mut ranges) = (slices.len() < SLICES_AT_ONCE, Vec::new());
        for (first_id, end_id, is_marked) in slices {
            let slice = first_id.max(self.rest.start)..end_id.min(self.rest.end);
            ranges.push(match self.is_newest_first {
                true => slice.end..std::mem::replace(&mut self.rest.end, slice.start),
                false => std::mem::replace(&mut self.rest.start, slice.end)..slice.start,
            });
            if is_marked || self.unmarked.iter().any(|id| slice.contains(id)) {
                ranges.push(slice);
            }
        }
        if is_last {
            ranges.push(std::mem::take(&mut self.rest));
        }
        ranges.retain(|ids| !ids.is_empty());
        Ok(ranges)
    }

    async fn skip_volumes(&mut self, wanted: &Wanted, read: &mut Connection) -> Result<(), StoreError> {
        let edge = read.past_unmarked_volumes(wanted, &self.rest, self.is_newest_first).await?;
        let unmarked = self.unmarked.iter().copied().filter(|id| self.rest.contains(id));
        match self.is_newest_first {
            true => self.rest.end = unmarked.map(after).fold(edge, Ord::max),
            false => self.rest.start = unmarked.fold(edge, Ord::min),
        }
        Ok(())
    }

    /// Each with whether it may hold a match.
    async fn next_slices(
        &self,
        wanted: &Wanted,
        read: &mut Connection,
    ) -> Result<Vec<(Uuid, Uuid, bool)>, StoreError> {
        let (open, close) = match read.is_postgres() {
            true => (" OR position(", " IN marks) > 0"),
            false => (" OR instr(marks, ", ") > 0"),
        };
        let mut query =
            sql("SELECT first_id, end_id, TRUE").with_some(" AND first_hour <= ", wanted.last_hour);
        for any in &wanted.marks {
            query = any
                .iter()
                .fold(query.then(" AND (FALSE"), |query, mark| query.with(open, &mark[..]).then(close));
            query = query.then(")");
        }
        overlapping(query.then(" FROM record_slices"), &self.rest)
            .then(if self.is_newest_first { " ORDER BY first_id DESC" } else { " ORDER BY first_id" })
            .with(" LIMIT ", SLICES_AT_ONCE as i64)
            .all(read)
            .await
    }
}
