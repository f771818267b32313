use std::sync::{Arc, Mutex};

use axum::{Router, extract::State, http::HeaderMap, response::IntoResponse, routing::post};
use http::StatusCode;
use serde_json::{Value, json};

use crate::harness::Sandbox;

/// What an embedding endpoint of our own has seen, and how it is to behave.
#[derive(Default)]
struct Endpoint {
    inputs: Vec<Vec<String>>,
    limit_next: bool,
    is_down: bool,
}

/// Its model knows only whether a text is about fruit or about money, and takes 300 bytes.
async fn embeddings(
    State(endpoint): State<Arc<Mutex<Endpoint>>>,
    headers: HeaderMap,
    body: String,
) -> impl IntoResponse {
    let (mut endpoint, body) =
        (endpoint.lock().unwrap(), serde_json::from_str::<Value>(&body).unwrap());
    assert_eq!(
        (&body["model"], headers["authorization"].as_bytes()),
        (&json!("acme/e5-tiny"), &b"Bearer key"[..])
    );
    let texts: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
    let status = match () {
        () if endpoint.is_down => StatusCode::SERVICE_UNAVAILABLE,
        () if std::mem::take(&mut endpoint.limit_next) => StatusCode::TOO_MANY_REQUESTS,
        () if texts.iter().any(|text| text.len() > 300) => StatusCode::PAYLOAD_TOO_LARGE,
        () => StatusCode::OK,
    };
    let about =
        |text: &str, words: [&str; 2]| f32::from(words.iter().any(|word| text.contains(word)));
    let data = texts.iter().enumerate().rev().map(|(index, text)| {
        json!({"index": index, "embedding": [about(text, ["pear", "fruit"]), about(text, ["invoice", "money"]), 0.1]})
    });
    let reply = json!({"data": Value::from_iter(data)}).to_string();
    endpoint.inputs.push(texts);
    (status, [("retry-after", "0")], reply)
}

#[tokio::test]
async fn an_endpoint_embeds_in_batches_through_rate_limits_long_texts_and_an_outage() {
    let endpoint = Arc::new(Mutex::new(Endpoint::default()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let routes =
        Router::new().route("/v1/embeddings", post(embeddings)).with_state(endpoint.clone());
    tokio::spawn(async { axum::serve(listener, routes).await });

    let config = format!("model = 'acme/e5-tiny'\n[embedding]\nurl = '{url}'\napi_key = 'key'");
    let sandbox = Sandbox::with_config(&config).await;
    assert_eq!(sandbox.json(&["status"]).await["model"]["dimensions"], 3);
    endpoint.lock().unwrap().limit_next = true;
    for number in 0..200 {
        sandbox.write(&format!("notes/{number}.txt"), format!("invoice {number}"));
    }
    sandbox.write("notes/long.txt", format!("{} pear", "and so on ".repeat(50)));
    assert_eq!(sandbox.json(&["index", "notes"]).await["backlog"], 0);

    let mcp = sandbox.mcp(&[]).await;
    assert_eq!(mcp.find(json!({"query": "fruit"})).await[0], "docs:notes/long.txt");
    let inputs = std::mem::take(&mut endpoint.lock().unwrap().inputs);
    assert!(
        inputs
            .iter()
            .any(|batch| batch.len() > 1
                && batch.iter().all(|it| it.starts_with("passage: invoice")))
    );
    assert_eq!(inputs.last().unwrap(), &["query: fruit"]);

    endpoint.lock().unwrap().is_down = true;
    let partial = mcp.result("find", json!({"query": "pear"})).await.structured_content.unwrap();
    assert_eq!(partial["result"][0]["doc_id"], "docs:notes/long.txt");
    assert!(partial["warnings"][0].as_str().unwrap().contains("503"), "{partial}");
}

#[tokio::test]
async fn f7_a_change_of_model_embeds_again_and_never_mixes_vectors() {
    let sandbox = Sandbox::new().await;
    sandbox.write("notes/a.md", "Puppies bark at the postman.");
    sandbox.write("notes/b.md", "Interest rates rose in the autumn.");
    sandbox.ok(&["index", "notes"]).await;
    let scores = async || {
        let hits = sandbox.json(&["find", "noisy dog", "--method", "semantic"]).await;
        assert_eq!(hits[0]["doc_id"], "docs:notes/a");
        hits[1]["dense_score"].as_f64().unwrap()
    };
    let with_mean_pooling = scores().await;

    // The same weights in a folder, where the model says that it pools by its first token.
    let repository = hf_hub::HFClient::new().unwrap().model("Xenova", "all-MiniLM-L6-v2");
    for file in ["tokenizer.json", "onnx/model_quantized.onnx"] {
        let cached =
            repository.download_file().filename(file).local_files_only(true).send().await.unwrap();
        sandbox.write(&format!("data/own/{file}"), std::fs::read(cached).unwrap());
    }
    sandbox.write("data/own/1_Pooling/config.json", r#"{"pooling_mode_cls_token": true}"#);
    let config = std::fs::read_to_string(sandbox.path("data/config.toml")).unwrap();
    sandbox.ok(&["stop"]).await;
    sandbox.write("data/config.toml", format!("model = './own'\n{config}"));
    sandbox.ok(&["index"]).await;
    // First-token states of this model all point much the same way; mixed vectors would not.
    assert!(with_mean_pooling < 0.3 && scores().await > 0.5);
}
