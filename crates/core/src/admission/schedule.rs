//! The rules for a schedule. They are patterns, since CEL's budget allows no parsing.

use super::{Rule, rule};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const DAY_OF_MONTH: &str = "0*([1-9]|[12][0-9]|3[01])";
/// A field, and what parts two.
const ANY: &str = "[^[:space:]]+";
const GAP: &str = "[[:space:]]+";
const EDGE: &str = "[[:space:]]*";

pub(super) fn rules(path: &'static str) -> Vec<Rule> {
    let five = format!("self.matches('^{EDGE}[^@=[:space:]]+({GAP}{ANY}){{4}}{EDGE}$')");
    let named = "yearly|annually|monthly|weekly|daily|midnight|hourly|every ([0-9]+([.][0-9]+)?(h|m|s|ms))+";
    let mut rules = vec![rule(
        path,
        format!("{five} || self.matches('^@({named})$')"),
        "schedule must be five cron fields in UTC (minute, hour, day of month, month and day of week), \
         or a word such as @daily or @every 6h",
    )];
    let day_of_week = format!("0*[0-7]|{}", DAYS.join("|"));
    let fields = [
        ("minute", "0 to 59", "0*[1-5]?[0-9]".to_owned(), String::new()),
        ("hour", "0 to 23", "0*(1?[0-9]|2[0-3])".to_owned(), String::new()),
        ("day of month", "1 to 31", DAY_OF_MONTH.to_owned(), format!("|LW?|{DAY_OF_MONTH}W")),
        (
            "month",
            "1 to 12, or JAN to DEC",
            format!("0*([1-9]|1[0-2])|{}", MONTHS.join("|")),
            String::new(),
        ),
        (
            "day of week",
            "0 to 6, or SUN to SAT",
            day_of_week.clone(),
            format!("|({day_of_week})(-({day_of_week}))?(L|#[1-5L])"),
        ),
    ];
    for (index, (name, range, value, special)) in fields.into_iter().enumerate() {
        let item = format!("(([*?]|({value})(-({value}))?)(/0*[1-9][0-9]*)?{special})");
        let field = format!("[+]?,*({item},+)*{item},*");
        rules.push(rule(
            path,
            format!(
                "!{five} || self.matches('(?i)^{EDGE}({ANY}{GAP}){{{index}}}{field}({GAP}|$)')"
            ),
            format!(
                "the schedule's {name} must be {range}, or *, a list, a range or a step such as */2"
            ),
        ));
    }
    rules.push(rule(
        path,
        format!("!self.matches('(?i)(^|[^0-9])0*({})([^0-9]|$)')", backwards().join("|")),
        "a range in the schedule must rise: write 22-2 as 22-23,0-2",
    ));
    let list = |item: &str| format!("({item})(,({item}))*");
    let never = [("3[01]", "0*2|feb"), ("31", "0*[2469]|11|feb|apr|jun|sep|nov")];
    let never = never.map(|(day, month)| format!("{}{GAP}{}", list(day), list(month))).join("|");
    rules.push(rule(
        path,
        format!("!self.matches('(?i)^{EDGE}({ANY}{GAP}){{2}}({never}){GAP}[*?]{EDGE}$')"),
        "the schedule's day of month is in none of its months",
    ));
    rules
}

/// Patterns for the ranges that end before they begin. One may end on Sunday.
fn backwards() -> Vec<String> {
    let mut patterns = Vec::new();
    for tens in 0..=5_u8 {
        let digit = if tens == 0 { String::new() } else { tens.to_string() };
        patterns.extend((1..=9).map(|unit| format!("{digit}{unit}-0*{digit}[0-{}]", unit - 1)));
        patterns
            .extend(tens.checked_sub(1).map(|lower| format!("{tens}[0-9]-0*[0-{lower}]?[0-9]")));
    }
    for names in [&MONTHS[..], &DAYS[1..]] {
        patterns.extend(
            (1..names.len()).map(|at| format!("{}-({})", names[at], names[..at].join("|"))),
        );
    }
    patterns
}
