//! Text that tries to be markup, in every field that a page shows.

use std::{io::ErrorKind, net::TcpListener};

use serde_json::{Value, json};

use crate::{
    browser::Browser,
    harness::{Sandbox, eventually},
    link,
};

const TEXT: &str = r#"trap "'></title></textarea><script>top.ran=1</script><img src=x onerror=top.ran=1 id=planted>"#;
/// Anything that would show that text was taken for markup. The policy would hide only its effects.
const INTRUDERS: &str = "[...document.querySelectorAll('*')].filter(it => \
    it.matches('script, iframe, object, svg, style, base, #planted, [href^=javascript i]') \
    || it.getAttributeNames().some(name => name.startsWith('on'))).map(it => it.outerHTML)";

#[tokio::test]
async fn no_field_can_run_script_or_fetch_anything() {
    let Some(browser) = Browser::start().await else { return };
    let bystander = TcpListener::bind("127.0.0.1:0").unwrap();
    bystander.set_nonblocking(true).unwrap();
    let outside = format!("http://{}/", bystander.local_addr().unwrap());

    let sandbox = Sandbox::without_model().await;
    let file = "notes/trap\"'><img src=x id=planted>&a=#b.md";
    sandbox.write(file, format!("# {TEXT}\n\n{TEXT} before\n"));
    sandbox.write(&format!("{file}.pdf"), TEXT);
    let row = |id: &str| json!({"id": format!("{id}{TEXT}"), "item": TEXT, "title": TEXT, "text": TEXT, "author": TEXT, "project": TEXT, "tags": [TEXT], "metadata": {"url": "javascript:top.ran=1"}});
    sandbox.write("rows.jsonl", format!("{}\n{}\n", row("a"), row("b")));
    sandbox.ok(&["index", "notes"]).await;
    sandbox.ok(&["ingest", "rows.jsonl", "--source", "rows"]).await;

    let mcp = sandbox.mcp(&[]).await;
    let note = mcp.find(json!({"query": "trap", "source": "docs"})).await.remove(0);
    let citations = json!([
        {"doc_id": note, "quote": format!("{TEXT} before"), "title": TEXT},
        {"doc_id": format!("rows:a{TEXT}"), "quote": TEXT},
        {"source": "url", "url": "javascript:top.ran=1", "title": TEXT, "description": TEXT, "provider": TEXT},
        {"url": "javascript:top.ran=1", "quote": TEXT},
    ]);
    let markup = format!(
        "{TEXT}<iframe src='{outside}'></iframe><img src='{outside}'><a href='javascript:top.ran=1'>a</a><svg onload='top.ran=1'/>\n\n![a]({outside}) [a](javascript:top.ran=1)"
    );
    let section = |format| json!({"title": TEXT, "content": markup.replace("<img src=x", "<b"), "content_format": format});
    let mut sections: Vec<Value> = ["markdown", "html", "plain"].map(section).into();
    sections[0]["section_id"] = TEXT.into();
    sections[0]["insights"] =
        json!([{"insight_id": TEXT, "summary": TEXT, "importance": 5, "citations": citations}]);
    let report =
        json!({"title": TEXT, "description": TEXT, "tags": [TEXT], "initial_sections": sections});
    let id = mcp.call("create_report", report).await["report_id"].as_str().unwrap().to_owned();
    let chart = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9' onload='top.ran=1'><script>top.ran=1;fetch('{outside}')</script><image href='{outside}'/></svg>"
    );
    let operations = json!([
        {"type": "attach_chart", "chart_path": sandbox.write("chart.svg", chart), "description": TEXT},
        {"type": "update_metadata", "metadata": {TEXT: TEXT}},
    ]);
    let edit = json!({"report_selector": id, "instruction": TEXT, "operations": operations});
    assert_eq!(mcp.call("evolve_report_batch", edit).await["status"], "success");
    sandbox.write(file, format!("# {TEXT}\n\n{TEXT} after\n"));
    sandbox.ok(&["index"]).await;
    let indexed = json!({"query": "trap", "source": "report"});
    eventually("the report is indexed", async || !mcp.find(indexed.clone()).await.is_empty()).await;

    let (link, origin) = link(&sandbox, &[]).await;
    browser.go(&link).await;
    let text: String = url::form_urlencoded::byte_serialize(TEXT.as_bytes()).collect();
    let paths = [
        "/".to_owned(),
        format!("/?q={text}"),
        format!("/?q={text}&project={text}&tags={text}&scope=rows:a{text}"),
        format!("/?q=a&source={text}"),
        format!("/document?id=rows:a{text}"),
        format!("/document?id={text}"),
        format!("/reports?title={text}&tag={text}"),
        format!("/reports/{id}/history"),
        format!("/reports/{id}/changes?to=1"),
        format!("/reports/{id}/changes"),
        "/evidence".to_owned(),
        format!("/evidence?document=rows:a{text}"),
        "/status".to_owned(),
        format!("/reports/{id}"),
    ];
    let is_harmless = async |page: &str| {
        assert_eq!(browser.value(INTRUDERS).await, json!([]), "{page}");
        assert_eq!(browser.value("'ran' in window").await, false, "{page}");
        assert!(browser.texts("main").await[0].contains("id=planted>"), "{page} shows the text");
    };
    for path in paths {
        browser.go(&format!("{origin}{path}")).await;
        is_harmless(&path).await;
    }
    assert_eq!(browser.texts("h1").await, [TEXT]);
    assert_eq!(browser.value("document.querySelector('figure img').naturalWidth").await, 9);
    browser.click(".quote.changed a").await;
    assert_eq!(browser.texts(".title .id").await, [note]);
    is_harmless("the note").await;
    browser.click(".citing").await;
    assert_eq!(browser.texts(":target").await.len(), 1);

    assert!(!browser.complaints().await.to_string().contains("Content Security Policy"));
    assert_eq!(bystander.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    browser.quit().await;
}
