use super::*;
use crate::admission::tests::user;

const SHOP: &str = "quorate/a/shop/b.0";

fn wanted(prefixes: &[&str]) -> BTreeMap<String, Account> {
    [(SHOP.to_owned(), Account::of(&user("a", prefixes)))].into()
}

fn names<const N: usize>(names: [&str; N]) -> BTreeSet<String> {
    names.map(str::to_owned).into()
}

/// Carries out one round, checks that a second has nothing to do, and says whether it narrowed.
fn settle(
    wanted: &BTreeMap<String, Account>,
    admins: &BTreeSet<String>,
    etcd: &mut Accounts,
) -> bool {
    let tasks = |etcd: &Accounts| {
        Vec::from_iter(removals(wanted, admins, etcd).into_iter().chain(edits(wanted, etcd)))
    };
    for change in admit(admins, etcd) {
        etcd.follow(&change);
    }
    let done = tasks(etcd);
    for change in done.iter().flat_map(|task| &task.changes).chain([&Enable]) {
        etcd.follow(change);
    }
    assert_eq!((admit(admins, etcd), tasks(etcd)), (vec![], vec![]));
    done.iter().any(|task| task.narrows)
}

#[test]
fn only_the_loss_of_a_right_to_read_narrows() {
    let (admins, etcd) = (&names(["demo-client"]), &mut Accounts::default());
    assert!(!settle(&wanted(&["/a/shop/x/"]), admins, etcd));
    assert!(!settle(&wanted(&["/a/shop/"]), admins, etcd));
    let mut read_only = wanted(&["/a/shop/"]);
    read_only.get_mut(SHOP).unwrap().permissions[0].writes = false;
    assert!(!settle(&read_only, admins, etcd));
    assert!(!etcd.roles[SHOP][0].writes);
    assert!(settle(&wanted(&["/a/shop/x/"]), admins, etcd));
    assert!(settle(&BTreeMap::new(), admins, etcd));
    assert!(!etcd.users.contains_key(SHOP) && !etcd.roles.contains_key(SHOP));
}

#[test]
fn a_wider_grant_is_given_before_the_old_one_is_taken() {
    let etcd = &mut Accounts::default();
    settle(&wanted(&["/a/shop/x/"]), &names([]), etcd);
    let changes = edits(&wanted(&["/a/shop/"]), etcd).remove(0).changes;
    assert!(matches!(changes[..], [Grant(..), Revoke(..)]), "{changes:?}");
}

#[test]
fn changes_by_hand_to_our_accounts_are_put_back() {
    let (wanted, admins, mut right) =
        (&wanted(&["/a/"]), &names(["demo-client"]), Accounts::default());
    settle(wanted, admins, &mut right);
    let own = right.roles[SHOP][0].clone();
    let with = |permission| {
        let mut etcd = right.clone();
        etcd.roles.get_mut(SHOP).unwrap().push(permission);
        etcd
    };
    let after = |change| {
        let mut etcd = right.clone();
        etcd.follow(&change);
        etcd
    };
    for (mut etcd, narrows) in [
        (with(Permission { end: vec![0], ..own.clone() }), true),
        (with(Permission { key: b"/b".to_vec(), end: Vec::new(), ..own.clone() }), true),
        (with(Permission { writes: false, ..own.clone() }), false),
        (after(grant_role(SHOP, ROOT)), true),
        (after(DeleteRole(SHOP.to_owned())), false),
        (after(DeleteUser("demo-client".to_owned())), false),
        (after(RevokeRole { user: "demo-client".to_owned(), role: ROOT.to_owned() }), false),
    ] {
        let before = etcd.clone();
        assert_eq!((settle(wanted, admins, &mut etcd), &etcd), (narrows, &right), "{before:?}");
    }
}

#[test]
fn users_made_by_hand_are_left_alone_and_ours_go_when_they_are_unlisted() {
    let by_hand = [("backup", "reader"), ("ops", ROOT), (ROOT, ROOT)];
    let users = by_hand.map(|(user, role)| (user.to_owned(), names([role]))).into();
    let etcd = &mut Accounts { is_enabled: true, users, ..Accounts::default() };
    let before = etcd.users.clone();
    assert!(!settle(&BTreeMap::new(), &names(["backup", "ops", "kamaji"]), etcd));
    assert!(etcd.users["kamaji"].contains(ROOT));
    assert!(settle(&BTreeMap::new(), &names([]), etcd));
    assert_eq!(etcd.users, before);

    // While auth is off it has all rights, whatever its roles say.
    etcd.is_enabled = false;
    settle(&BTreeMap::new(), &names(["backup"]), etcd);
    assert_eq!(etcd.users["backup"], names(["reader", ROOT]));
}

#[test]
fn no_prefix_takes_a_guest_beyond_its_namespace() {
    let pieces = ["/", "a", "/a/", "/a", "b", "..", "\0", "\u{7f}", "\u{10ffff}", "é", "0", "-"];
    let mut granted = 0;
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let prefix: String =
            (0..random.usize(1..5)).filter_map(|_| random.choice(pieces)).collect();
        for it in Account::of(&user("a", &[&prefix])).permissions {
            granted += 1;
            assert!(
                b"/a/"[..] <= *it.key && it.key < it.end && *it.end <= b"/a0"[..],
                "seed {seed}: {it:?}"
            );
        }
    }
    assert!(granted > 100);
    assert_eq!(Account::of(&user("registry", &["/registry/"])).permissions, []);
}
