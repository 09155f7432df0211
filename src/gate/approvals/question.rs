//! What exactly a person is asked, and so what each kind of yes is bound to.

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::policy::{self, Call, CallerId, Judged, Policy, Verdict};
use crate::store::approvals::Reading;

pub type Binding = [u8; 32];

/// JSON keeps the parts apart, whatever text they hold.
pub fn binding(parts: impl Serialize) -> Binding {
    Sha256::digest(serde_json::to_vec(&parts).unwrap_or_default()).into()
}

/// A call whose verdict is `ask`.
pub struct Question<'a> {
    pub caller: &'a CallerId,
    /// The one that most needs saying comes first.
    pub judged: Vec<Judged<'a>>,
    pub readings: Vec<Reading>,
}

impl<'a> Question<'a> {
    pub fn of(policy: &'a Policy, call: &Call<'a>) -> Self {
        let mut judged = policy::asking(policy, call);
        judged.sort_by_key(|judged| (!judged.needs_recorded_yes(), judged.is_grantable));
        let reading = |Judged { verdict, registered, standing, .. }: &Judged<'_>| Reading {
            server_id: registered.map(|registered| registered.server.id),
            server: verdict.server.map(str::to_owned),
            tool: verdict.tool.to_owned(),
            fingerprint: standing.and_then(|standing| standing.fingerprint.cloned()),
            review: standing.filter(|standing| standing.needs_review()).map(|standing| standing.state),
            definition: None,
            changes: Vec::new(),
        };
        Self { caller: call.caller, readings: judged.iter().map(reading).collect(), judged }
    }

    pub fn cause(&self) -> Option<Verdict<'a>> {
        self.judged.first().map(|judged| judged.verdict)
    }

    pub fn is_grantable(&self) -> bool {
        self.judged.iter().all(|judged| judged.is_grantable)
    }

    pub fn approval_binding(&self, session_id: Option<&str>, arguments: &[u8; 32]) -> Binding {
        binding(("approval", self.caller, session_id, arguments, sorted(&self.readings, identity)))
    }

    /// All that a continuation has to share with the call that was approved, the policy included.
    pub fn digest(&self, policy: &Policy, session_id: Option<&str>, arguments: &[u8; 32]) -> String {
        let state = |reading| (identity(reading), version(policy, reading), reading.review.is_some());
        hex::encode(binding((self.caller, session_id, arguments, sorted(&self.readings, state))))
    }

    /// One for each reading. A hook and the proxy share no session, and only the proxy states a fingerprint,
    /// so that counts only where it is what the person was asked about.
    pub fn ticket_bindings(&self, policy: &Policy, arguments: &[u8; 32]) -> Vec<Binding> {
        let each = self.readings.iter().zip(&self.judged).map(|(reading, judged)| {
            let reviewed = reading.review.and(reading.fingerprint.as_ref());
            let tool = (reading.server_id, version(policy, reading), &reading.server, &reading.tool);
            binding(("ticket", self.caller, arguments, tool, reviewed, judged.is_grantable))
        });
        each.collect()
    }
}

/// It takes in each server's version, so that no grant outlives the policy it was given under.
pub fn grant_binding(
    policy: &Policy,
    caller: &CallerId,
    session_id: Option<&str>,
    readings: &[Reading],
) -> Binding {
    binding((
        "grant",
        caller,
        session_id,
        sorted(readings, |reading| (identity(reading), version(policy, reading))),
    ))
}

fn identity(reading: &Reading) -> impl Serialize + Ord {
    (reading.server_id, &reading.server, &reading.tool, &reading.fingerprint)
}

fn version(policy: &Policy, reading: &Reading) -> Option<i64> {
    Some(policy.by_id(reading.server_id?)?.server.version)
}

fn sorted<'a, T: Ord>(readings: &'a [Reading], part: impl Fn(&'a Reading) -> T) -> Vec<T> {
    let mut parts: Vec<T> = readings.iter().map(part).collect();
    parts.sort();
    parts
}
