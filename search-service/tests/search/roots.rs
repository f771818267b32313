use std::fs;

use crate::service::Service;

#[tokio::test]
async fn f22_a_deleted_or_newly_ignored_file_goes() {
    let service = Service::without_model().await;
    service.index(&[("a.md", "pear"), ("drafts/b.md", "pear"), ("c.txt", "pear")]).await;
    assert_eq!(service.keyword("pear").await.len(), 3);
    fs::remove_file(service.note("a.md")).unwrap();
    service.index(&[(".gitignore", "drafts/\n")]).await;
    assert_eq!(service.keyword("pear").await, ["docs:c.txt"]);
}

#[tokio::test]
async fn a_scan_writes_only_what_changed() {
    let service = Service::without_model().await;
    service.index(&[("a.md", "pear"), ("b.md", "plum")]).await;
    let before = service.status().await.position;
    let unchanged = service.index(&[]).await;
    assert_eq!((unchanged.items_skipped, service.status().await.position), (2, before));

    service.index(&[("a.md", "sloe")]).await;
    assert!(service.keyword("pear").await.is_empty());
    assert_eq!(
        (service.keyword("sloe").await, service.status().await.position),
        (vec!["docs:a".into()], before + 1)
    );
}

#[tokio::test]
async fn an_unreadable_file_is_reported_with_its_path_until_it_is_mended() {
    let service = Service::without_model().await;
    service.index(&[("good.md", "pear"), ("bad.pdf", "not a PDF")]).await;
    let problems = service.index(&[]).await.problems;
    assert_eq!(
        problems.iter().map(|it| it.path.as_str()).collect::<Vec<_>>(),
        [service.note("bad.pdf").to_str().unwrap()]
    );
    assert_eq!(service.status().await.roots[0].skipped, problems);
    assert_eq!(service.keyword("pear").await, ["docs:good"]);

    fs::remove_file(service.note("bad.pdf")).unwrap();
    assert!(service.index(&[]).await.problems.is_empty());
}

#[tokio::test]
async fn two_files_never_share_an_id_silently() {
    let service = Service::without_model().await;
    service.index(&[("plan.txt", "pear")]).await;
    let clash = service.index(&[("plan.txt.md", "plum")]).await.problems;
    assert!(clash[0].reason.contains("docs:plan.txt is taken by plan.txt"), "{clash:?}");
    assert_eq!((service.keyword("pear").await.len(), service.keyword("plum").await.len()), (1, 0));

    fs::remove_file(service.note("plan.txt")).unwrap();
    assert!(service.index(&[]).await.problems.is_empty());
    assert_eq!(service.keyword("plum").await, ["docs:plan.txt"]);
}

#[tokio::test]
async fn a_renamed_file_embeds_nothing() {
    let service = Service::with_model().await;
    service.index(&[("a.md", "# Pears\n\nThey ripen off the tree.")]).await;
    service.embedded().await;
    fs::rename(service.note("a.md"), service.note("b.md")).unwrap();
    service.index(&[]).await;
    service.embedded().await;
    assert_eq!(service.keyword("ripen").await, ["docs:b"]);
    assert_eq!(crate::store::count(&service.database, "SELECT vector_position FROM head").await, 1);
}
