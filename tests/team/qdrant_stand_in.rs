//! A stand-in for Qdrant, and no more: the calls that Dossier makes, answered by an exact scan.
//! The tests that use it also run against the real thing, with `DOSSIER_TEST_QDRANT_URL`.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use ::qdrant_client::qdrant::{
    condition::ConditionOneOf, r#match::MatchValue, point_id::PointIdOptions,
    points_selector::PointsSelectorOneOf, vectors::VectorsOptions, *,
};
use axum::{Router, extract::Request, routing::post};
use tonic::{Status, server::Grpc};

pub const API_KEY: &str = "test-key";

struct Point {
    vector: Vec<f32>,
    payload: HashMap<String, Value>,
}

type Points = BTreeMap<u64, Point>;
type Collections = HashMap<String, Points>;

/// Returns its URL.
pub async fn start() -> String {
    let server = StandIn { routes: Router::new(), collections: Arc::default() }
        .on("Qdrant/HealthCheck", |_, _: HealthCheckRequest| Ok(HealthCheckReply::default()))
        .on("Collections/CollectionExists", |all, request: CollectionExistsRequest| {
            let exists = all.contains_key(&request.collection_name);
            Ok(CollectionExistsResponse { result: Some(CollectionExists { exists }), time: 0.0 })
        })
        .on("Collections/Create", |all, request: CreateCollection| {
            match all.insert(request.collection_name, Points::new()) {
                None => Ok(CollectionOperationResponse { result: true, time: 0.0 }),
                Some(_) => Err(Status::already_exists("the collection exists")),
            }
        })
        .on("Collections/Delete", |all, request: DeleteCollection| {
            let result = all.remove(&request.collection_name).is_some();
            Ok(CollectionOperationResponse { result, time: 0.0 })
        })
        .on("Points/CreateFieldIndex", |all, request: CreateFieldIndexCollection| {
            points(all, &request.collection_name).map(|_| completed())
        })
        .on("Points/Upsert", upsert)
        .on("Points/Delete", delete)
        .on("Points/Query", query)
        .on("Points/Get", get)
        .on("Points/Count", |all, request: CountPoints| {
            let count = points(all, &request.collection_name)?.len() as u64;
            Ok(CountResponse { result: Some(CountResult { count }), ..Default::default() })
        });
    crate::support::mock_grpc(server.routes.into()).await
}

struct StandIn {
    routes: Router,
    collections: Arc<Mutex<Collections>>,
}

impl StandIn {
    fn on<In, Out>(
        self,
        method: &str,
        answer: fn(&mut Collections, In) -> Result<Out, Status>,
    ) -> Self
    where
        In: prost::Message + Default + 'static,
        Out: prost::Message + 'static,
    {
        let collections = self.collections.clone();
        let service = tower::service_fn(move |request: tonic::Request<In>| {
            let reply = match request.metadata().get("api-key") {
                Some(key) if key == API_KEY => {
                    answer(&mut collections.lock().unwrap(), request.into_inner())
                }
                _ => Err(Status::unauthenticated("wrong API key")),
            };
            std::future::ready(reply.map(tonic::Response::new))
        });
        let handler = async move |request: Request| {
            Grpc::new(tonic_prost::ProstCodec::<Out, In>::default()).unary(service, request).await
        };
        Self { routes: self.routes.route(&format!("/qdrant.{method}"), post(handler)), ..self }
    }
}

fn upsert(all: &mut Collections, request: UpsertPoints) -> Result<PointsOperationResponse, Status> {
    let points = points(all, &request.collection_name)?;
    for PointStruct { id, payload, vectors } in request.points {
        let Some(VectorsOptions::Vector(vector)) = vectors.unwrap().vectors_options else {
            panic!()
        };
        let Some(vector::Vector::Dense(dense)) = vector.vector else { panic!() };
        points.insert(number(&id.unwrap()), Point { vector: dense.data, payload });
    }
    Ok(completed())
}

fn delete(all: &mut Collections, request: DeletePoints) -> Result<PointsOperationResponse, Status> {
    let selector = request.points.unwrap().points_selector_one_of;
    let Some(PointsSelectorOneOf::Filter(filter)) = selector else { panic!() };
    points(all, &request.collection_name)?.retain(|&id, point| !passes(&filter, id, point));
    Ok(completed())
}

fn query(all: &mut Collections, request: QueryPoints) -> Result<QueryResponse, Status> {
    let Some(query::Variant::Nearest(input)) = request.query.unwrap().variant else { panic!() };
    let Some(vector_input::Variant::Dense(wanted)) = input.variant else { panic!() };
    let filter = request.filter.unwrap_or_default();
    let mut result: Vec<ScoredPoint> = (points(all, &request.collection_name)?.iter())
        .filter(|(id, point)| passes(&filter, **id, point))
        .map(|(&id, point)| ScoredPoint {
            id: Some(id.into()),
            score: point.vector.iter().zip(&wanted.data).map(|(a, b)| a * b).sum(),
            payload: point.payload.clone(),
            ..Default::default()
        })
        .collect();
    result.sort_by(|a, b| b.score.total_cmp(&a.score));
    result.truncate(request.limit.unwrap() as usize);
    Ok(QueryResponse { result, ..Default::default() })
}

fn get(all: &mut Collections, request: GetPoints) -> Result<GetResponse, Status> {
    let points = points(all, &request.collection_name)?;
    let retrieve = |id: PointId| {
        let data = points.get(&number(&id))?.vector.clone();
        let vector = Some(vector_output::Vector::Dense(DenseVector { data }));
        let output =
            vectors_output::VectorsOptions::Vector(VectorOutput { vector, ..Default::default() });
        let vectors = Some(VectorsOutput { vectors_options: Some(output) });
        Some(RetrievedPoint { id: Some(id), vectors, ..Default::default() })
    };
    let result = request.ids.into_iter().filter_map(retrieve).collect();
    Ok(GetResponse { result, ..Default::default() })
}

fn passes(filter: &Filter, id: u64, point: &Point) -> bool {
    let holds = |condition: &Condition| match condition.condition_one_of.as_ref().unwrap() {
        ConditionOneOf::HasId(wanted) => wanted.has_id.iter().any(|other| number(other) == id),
        ConditionOneOf::Field(field) => point.payload.get(&field.key).is_some_and(|value| {
            let values = value.as_list().unwrap_or(std::slice::from_ref(value));
            values.iter().any(|value| fits(field, value.as_integer().unwrap()))
        }),
        other => panic!("the stand-in does not know {other:?}"),
    };
    filter.must.iter().all(holds) && !filter.must_not.iter().any(holds)
}

fn fits(field: &FieldCondition, value: i64) -> bool {
    match (field.r#match.as_ref().and_then(|it| it.match_value.as_ref()), &field.range) {
        (Some(MatchValue::Integers(any)), None) => any.integers.contains(&value),
        (None, Some(Range { gte, lt, gt: None, lte: None })) => {
            gte.is_none_or(|least| value as f64 >= least)
                && lt.is_none_or(|end| (value as f64) < end)
        }
        other => panic!("the stand-in does not know {other:?}"),
    }
}

fn points<'a>(all: &'a mut Collections, name: &str) -> Result<&'a mut Points, Status> {
    all.get_mut(name).ok_or_else(|| Status::not_found("no such collection"))
}

fn number(id: &PointId) -> u64 {
    let Some(PointIdOptions::Num(number)) = id.point_id_options else { panic!("{id:?}") };
    number
}

fn completed() -> PointsOperationResponse {
    let result = UpdateResult { operation_id: None, status: UpdateStatus::Completed.into() };
    PointsOperationResponse { result: Some(result), ..Default::default() }
}
