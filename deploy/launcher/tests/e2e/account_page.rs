//! `/account` and `/account/changes`.

use std::process::Command;

use serde_json::json;

use crate::support::{Client, Home, PASSWORD, repository};

#[test]
fn tokens_and_the_password_are_managed_by_their_user_alone() {
    let (home, server) = Home::new(&[]).with_accounts(json!({}));
    home.say(&["user", "add", "guest", "--password-stdin"]).unwrap();
    let guest = home.connect_as("guest");
    let listed = home.say(&["token", "list"]).unwrap();
    let guests_id = listed.lines().last().unwrap().split('\t').next().unwrap();

    let mut browser = home.browser();
    browser.open("/account").log_in("owner").submit("/account/token", &[("name", "<b>cron"), ("access", "read")]);
    assert!(browser.page.contains("&#60;b&#62;cron") && !browser.page.contains(guests_id));
    let token = browser.page.split(['<', '>']).find(|text| text.starts_with("vgp_")).unwrap().to_owned();
    let client = Client::connect(&home.url(), Some(&token));
    assert_eq!(client.call("create-note", json!({"filename": "a"})).unwrap_err(), "This account is read-only");
    assert!(!browser.submit("/account/revoke", &[("id", guests_id)]).page.contains(&token));

    assert_eq!(
        browser.submit("/account/password", &[("current", "wrong"), ("password", "a new password")]).status,
        400
    );
    assert_eq!(browser.submit("/account/password", &[("current", PASSWORD), ("password", "short")]).status, 400);
    assert_eq!(client.status(), 200);
    browser.submit("/account/password", &[("current", PASSWORD), ("password", "a new password")]);
    assert!(browser.page.contains("Nothing is connected"));
    assert_eq!(
        (client.status(), guest.status(), home.browser().open("/account").log_in("owner").status),
        (401, 200, 403)
    );
    assert!(!server.output().contains(&token));
}

#[test]
fn changes_follow_the_tools_policy() {
    let (home, _server) = Home::new(&[("a.md", "a\n"), ("b.md", "b\n")]).with_accounts(json!({}));
    home.say(&["user", "add", "reader", "--read-only", "--password-stdin"]).unwrap();
    let client = home.connect_as("owner");
    for (note, text) in [("a", "<script>x</script>"), ("b", "secret")] {
        client.call("edit-note", json!({"filename": note, "operation": "append", "content": text})).unwrap();
    }
    home.write("b.md", "---\nai-access: hidden\n---\n");
    let [mut owner, mut reader] = [home.browser(), home.browser()];
    assert!(!owner.open("/account/changes").page.contains("a.md"));
    let page = &owner.log_in("owner").page;
    assert!(page.contains("+&#60;script&#62;x") && !page.contains("secret") && !page.contains("b.md"), "{page}");
    assert_eq!(owner.submit("/account/undo", &[("change", "2")]).status, 409);
    assert_eq!(owner.submit("/account/undo", &[("csrf", "forged")]).status, 403);

    assert!(!reader.open("/account/changes").log_in("reader").page.contains("Undo"));
    reader.open("/account").page = reader.open("/account").page.replace("/account/logout", "/account/undo");
    assert!(
        reader
            .submit("/account/undo", &[("vault", "notes"), ("change", "1")])
            .page
            .contains("This account is read-only")
    );
    assert!(home.read("a.md").contains("script"));
}

#[test]
#[ignore = "needs Chromium and Playwright; .ci/run installs them"]
fn chromium_undoes_a_change_and_revokes_a_client() {
    let plan = "# Garden\n\nPlant the quince by the south wall, where the frost comes last and leaves first.\n\n- [ ] Order stakes\n";
    let (home, server) = Home::new(&[("Projects/Garden plan.md", plan)]).with_accounts(json!({}));
    let client = Client::connect(&home.url(), home.browser().connect("owner", &[])["access_token"].as_str());
    client.call("create-note", json!({"filename": "Shopping", "content": "- stakes\n- twine\n"})).unwrap();
    let wreck = json!({"filename": "Projects/Garden plan", "operation": "replace", "content": "# Garden\n\n<h1>Pave it</h1>\n"});
    client.call("edit-note", wreck).unwrap();

    let script = repository().join("deploy/launcher/tests/account_page.py");
    assert!(
        Command::new("python3")
            .arg("-B")
            .arg(script)
            .arg(home.url().replace("/mcp", "/account"))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!((home.read("Projects/Garden plan.md"), client.status()), (plan.into(), 401));
    server.line_with("tool=undo-change vault=notes change=2 outcome=ok");
}
