//! What a person can do in the viewer.

use std::path::Path;

use crate::{
    browser::{Browser, ENTER, TAB},
    harness::Sandbox,
    header, http, link, orchard,
};

const IS_HIT_IN_VIEW: &str = "(box => box.top > 0 && box.bottom < innerHeight)\
                              (document.querySelector('.lit').getBoundingClientRect())";

#[tokio::test]
async fn a_search_by_keyboard_opens_a_long_document_at_the_hit() {
    let Some(browser) = Browser::start().await else { return };
    let sandbox = Sandbox::without_model().await;
    let entry =
        |day| format!("Day {day} was {}.\n\n", if day == 1_700 { "hailing" } else { "fair" });
    sandbox.write("log/diary.md", (0..2_000).map(entry).collect::<String>());
    sandbox.ok(&["index", "log"]).await;
    let (link, origin) = link(&sandbox, &[]).await;
    browser.go(&link).await;
    assert_eq!(browser.value("location.href").await, format!("{origin}/"));
    assert_eq!(browser.value("document.cookie").await, "");

    browser.wait_for("input:focus").await;
    browser.press(format!("hail{ENTER}")).await;
    browser.wait_for(".hit").await;
    assert_eq!(browser.texts("mark").await, ["hailing"]);
    for _ in 0..20 {
        if browser.texts(".hit a:focus").await.is_empty() {
            browser.press(TAB).await;
        }
    }
    browser.press(ENTER).await;
    browser.wait_for(".lit").await;
    assert!(browser.texts(".lit").await.contains(&"Day 1700 was hailing.".to_owned()));
    assert_eq!(browser.texts("[data-line='3401']").await, ["Day 1700 was hailing."]);
    assert_eq!(browser.value(IS_HIT_IN_VIEW).await, true);
    browser.click("[rel=prev]").await;
    assert_eq!(browser.texts("[data-line='2401']").await, ["Day 1200 was fair."]);
    browser.quit().await;
}

#[tokio::test]
async fn a_report_leads_to_its_passages_and_its_past() {
    let Some(browser) = Browser::start().await else { return };
    let sandbox = Sandbox::without_model().await;
    let id = orchard::plant(&sandbox).await;
    let (link, origin) = link(&sandbox, &["wind machine"]).await;
    let report = format!("{origin}/reports/{id}");
    browser.go(&link).await;
    assert_eq!(browser.value("location.href").await, report);
    let badges = ["Verified", "Source changed", "From an agent", "Verified", "Source missing"];
    assert_eq!(browser.texts(".finding .badge").await, badges);
    assert_eq!(browser.texts(".versus ins").await, ["36,500", "May"]);
    assert_eq!(browser.value("document.querySelector('figure img').naturalWidth").await, 560);
    let alignment = "getComputedStyle(document.querySelector('td:last-child')).textAlign";
    assert_eq!(browser.value(alignment).await, "right");

    browser.click("#part-saves .badge").await;
    assert_eq!(
        browser.texts(".lit").await,
        ["Blocks under the two wind machines lost only 9% of their flowers."]
    );
    browser.click(".citing").await;
    browser.click("#part-noise .badge").await;
    assert_eq!(browser.texts(".turn").await.len(), 6, "the whole conversation is there");
    assert!(browser.texts(".lit").await[0].starts_with("Remember that the neighbours"));
    assert_eq!(browser.value(IS_HIT_IN_VIEW).await, true);

    browser.go(&format!("{report}/history")).await;
    browser.click(".timeline a").await;
    assert_eq!(browser.texts("del").await, ["five years"]);
    assert_eq!(browser.texts("ins").await, ["over ", "four seasons"]);

    browser.go(&format!("{origin}/?q=payback+budget&source=report&tags=frost")).await;
    browser.click(".hit a").await;
    assert_eq!(
        browser.texts(":target .claim").await,
        ["A third machine fits within this year's budget"]
    );
    browser.go(&format!("{origin}/?q=budget&tags=people")).await;
    assert_eq!(browser.texts(".empty h2").await, ["Nothing matches"]);
    browser.go(&format!("{origin}/reports?tag=costs")).await;
    assert_eq!(browser.texts(".rows .name").await.len(), 2);
    browser.quit().await;
}

/// With `SCREENSHOTS` set to a folder, it leaves a picture of each there.
#[tokio::test]
async fn every_page_fits_a_desk_and_a_phone_in_light_and_dark() {
    let Some(browser) = Browser::start().await else { return };
    let folder = std::env::var_os("SCREENSHOTS");
    let sandbox =
        if folder.is_some() { Sandbox::new().await } else { Sandbox::without_model().await };
    let report = format!("/reports/{}", orchard::plant(&sandbox).await);
    let (link, origin) = link(&sandbox, &[]).await;
    browser.go(&link).await;
    let pages = [
        ("home", "/".to_owned()),
        ("results", "/?q=frost+protection".to_owned()),
        ("filters", "/?q=frost&after=2020-01-01".to_owned()),
        ("document", "/document?id=docs:handbook/frost-2026&from=12&to=12".to_owned()),
        ("conversation", "/document?id=c41:1&from=2&to=2".to_owned()),
        ("reports", "/reports".to_owned()),
        ("report", report.clone()),
        ("chart", format!("{report}?version=2#part-losses")),
        ("history", format!("{report}/history")),
        ("changes", format!("{report}/changes?from=1")),
        ("evidence", "/evidence".to_owned()),
        ("status", "/status".to_owned()),
    ];
    for (screen, width, scheme) in
        [("light", 1280, "light"), ("dark", 1280, "dark"), ("phone", 360, "light")]
    {
        browser.screen(width, 860, scheme).await;
        for (name, path) in &pages {
            browser.go(&format!("{origin}{path}")).await;
            assert_eq!(browser.complaints().await, serde_json::json!([]), "{name}");
            assert_eq!(
                browser.value("document.documentElement.scrollWidth").await,
                width,
                "{name}"
            );
            let red = "+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]";
            assert_eq!(browser.value(red).await.as_u64() < Some(128), scheme == "dark", "{name}");
            if let Some(folder) = &folder {
                browser.screenshot(&Path::new(folder).join(format!("{screen}-{name}.png"))).await;
            }
        }
    }
    browser.quit().await;
}

#[tokio::test]
async fn a_download_withholds_private_quotes_unless_asked() {
    let sandbox = Sandbox::without_model().await;
    let id = orchard::plant(&sandbox).await;
    let (_, origin) = link(&sandbox, &[]).await;
    for (asked, is_shown) in [("", false), ("&private=true", true)] {
        let address = format!("{origin}/reports/{id}/download?format=md{asked}");
        let file = http().get(address).bearer_auth(sandbox.token()).send().await.unwrap();
        let name = "attachment; filename=\"should-we-buy-a-third-wind-machine-v3.md\"";
        assert_eq!(header(&file, "content-disposition"), name);
        let text = file.text().await.unwrap();
        assert!(text.contains("lost only 9%") && text.contains("data:image/svg+xml"), "{text}");
        assert_eq!(text.contains("agreed to night running"), is_shown);
    }
}

#[tokio::test]
async fn a_wrong_address_gets_a_page_that_says_why() {
    let sandbox = Sandbox::without_model().await;
    let (_, origin) = link(&sandbox, &[]).await;
    for (path, status, said) in [
        ("/document?id=docs:nothing", 404, "No document has"),
        ("/reports/nothing", 404, "No report matches"),
        ("/reports?offset=-2147483648", 400, "offset"),
        ("/document?id=a&from=x", 400, "from"),
        ("/?q=a&after=soon", 400, "after is not a date"),
        ("/status", 200, "Status"),
    ] {
        let page = http()
            .get(format!("{origin}{path}"))
            .bearer_auth(sandbox.token())
            .send()
            .await
            .unwrap();
        assert_eq!(page.status(), status, "{path}");
        assert!(page.text().await.unwrap().contains(said), "{path}");
    }
}
