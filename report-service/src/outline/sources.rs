//! Keeps an insight's `citations` and its older `supporting_queries` in step.

use dossier_proto::report::{Citation, CitationSource, Insight, QueryReference};

const QUERY_PROVIDER: &str = "snowflake";

/// Replaces the lists that are given. What the other list said of the same queries is kept, and
/// what it said of queries that are gone goes with them.
pub fn replace(
    insight: &mut Insight,
    citations: Option<Vec<Citation>>,
    queries: Option<Vec<QueryReference>>,
) {
    match (citations, queries) {
        (None, None) => return,
        (Some(citations), Some(queries)) => {
            (insight.citations, insight.supporting_queries) = (citations, queries);
        }
        (Some(citations), None) => {
            insight.citations = citations;
            let cited = &insight.citations;
            insight.supporting_queries.retain(|query| cited.iter().any(|it| cites(it, query)));
        }
        (None, Some(queries)) => {
            insight.citations.retain(|citation| {
                !names_a_query(citation) || queries.iter().any(|query| cites(citation, query))
            });
            insight.supporting_queries = queries;
        }
    }
    complete(insight);
}

/// Adds to each list the queries that only the other has.
pub fn complete(insight: &mut Insight) {
    let Insight { citations, supporting_queries: queries, .. } = insight;
    for citation in citations.iter_mut() {
        // Only a check may say how a quote stands.
        citation.evidence = None;
        if citation.source() == CitationSource::Unspecified {
            let is_indexed = !citation.doc_id.is_empty();
            citation.set_source(if is_indexed {
                CitationSource::Document
            } else {
                CitationSource::Query
            });
        }
    }
    for query in queries.iter().filter(|query| is_identified(query)) {
        if !citations.iter().any(|citation| cites(citation, query)) {
            citations.push(Citation {
                source: CitationSource::Query.into(),
                provider: QUERY_PROVIDER.to_owned(),
                description: query.description.clone(),
                execution_id: query.execution_id.clone(),
                sql_sha256: query.sql_sha256.clone(),
                cache_manifest: query.cache_manifest.clone(),
                ..Citation::default()
            });
        }
    }
    for citation in citations.iter().filter(|citation| names_a_query(citation)) {
        if !queries.iter().any(|query| cites(citation, query)) {
            queries.push(QueryReference {
                description: citation.description.clone(),
                execution_id: citation.execution_id.clone(),
                sql_sha256: citation.sql_sha256.clone(),
                cache_manifest: citation.cache_manifest.clone(),
                ..QueryReference::default()
            });
        }
    }
}

pub fn is_identified(query: &QueryReference) -> bool {
    query_keys(query).iter().any(|key| !key.is_empty())
}

fn names_a_query(citation: &Citation) -> bool {
    matches!(citation.source(), CitationSource::Query | CitationSource::Unspecified)
        && citation_keys(citation).iter().any(|key| !key.is_empty())
}

/// They have a key in common, and disagree on none.
fn cites(citation: &Citation, query: &QueryReference) -> bool {
    let pairs = citation_keys(citation).into_iter().zip(query_keys(query));
    let mut shared = pairs.filter(|(a, b)| !a.is_empty() && !b.is_empty()).peekable();
    names_a_query(citation) && shared.peek().is_some() && shared.all(|(a, b)| a == b)
}

fn citation_keys(citation: &Citation) -> [&str; 3] {
    [&citation.execution_id, &citation.sql_sha256, &citation.cache_manifest]
}

fn query_keys(query: &QueryReference) -> [&str; 3] {
    [&query.execution_id, &query.sql_sha256, &query.cache_manifest]
}
