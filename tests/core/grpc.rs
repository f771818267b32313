use dossier_proto::{
    Connection, json,
    search::{FindRequest, search_service_client::SearchServiceClient},
};
use tonic::{Code, transport::Endpoint};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};
use tonic_types::StatusExt;

use crate::harness::Sandbox;

#[tokio::test]
async fn health_needs_no_token_and_every_rpc_does() {
    let sandbox = Sandbox::without_model().await;
    let server = sandbox.serve(&[]).await;
    let channel = Endpoint::from_shared(format!("http://{}", server.grpc_addr))
        .unwrap()
        .connect()
        .await
        .unwrap();
    for service in ["", "dossier.search.v1.SearchService", "dossier.report.v1.ReportService"] {
        let health = HealthClient::new(channel.clone())
            .check(HealthCheckRequest { service: service.into() })
            .await;
        assert_eq!(health.unwrap().into_inner().status(), ServingStatus::Serving);
    }
    for method in json::pool().services().flat_map(|service| service.methods().collect::<Vec<_>>())
    {
        let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
        let mut client =
            tonic::client::Grpc::new(Connection::lazy(&server.grpc_addr, "wrong").unwrap());
        client.ready().await.unwrap();
        let codec = tonic_prost::ProstCodec::<(), ()>::default();
        let refusal = client.unary(tonic::Request::new(()), path.parse().unwrap(), codec).await;
        assert_eq!(refusal.unwrap_err().code(), Code::Unauthenticated, "{path}");
    }
}

#[tokio::test]
async fn reflection_describes_the_services_and_errors_carry_hints() {
    let sandbox = Sandbox::without_model().await;
    let server = sandbox.serve(&["--roles", "search"]).await;
    let connection = Connection::lazy(&server.grpc_addr, &sandbox.token()).unwrap();

    let message_request = Some(MessageRequest::ListServices(String::new()));
    let request =
        tokio_stream::once(ServerReflectionRequest { host: String::new(), message_request });
    let mut replies = ServerReflectionClient::new(connection.clone())
        .server_reflection_info(request)
        .await
        .unwrap();
    let reply = replies.get_mut().message().await.unwrap().unwrap().message_response;
    let Some(MessageResponse::ListServicesResponse(list)) = reply else { panic!("{reply:?}") };
    let names: Vec<&str> = list.service.iter().map(|service| service.name.as_str()).collect();
    assert!(
        names.contains(&"dossier.search.v1.SearchService")
            && !names.contains(&"dossier.report.v1.ReportService")
    );

    let request = FindRequest { query: "x".into(), method: "keywrd".into(), ..Default::default() };
    let status = SearchServiceClient::new(connection).find(request).await.unwrap_err();
    let info = status.get_details_error_info().unwrap();
    assert_eq!(
        (status.code(), &*info.reason, &*info.domain),
        (Code::InvalidArgument, "VALIDATION_ERROR", "dossier")
    );
    assert!(info.metadata["hints"].starts_with("Did you mean 'keyword'?"));
}
