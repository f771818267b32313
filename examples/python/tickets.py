"""Stores support tickets in Dossier, searches them, and writes up what it found.

Needs DOSSIER_SERVER (host:port) and a DOSSIER_TOKEN with the scopes read, write and ingest.
"""

import json
import os
import uuid
from typing import cast

import grpc
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from dossier.report.v1 import change_pb2, edit_pb2, report_pb2_grpc
from dossier.search.v1 import search_pb2, search_pb2_grpc

TICKETS = {
    "101": "The invoice shows last year's address.",
    "102": "Nobody can sign in since the password reset.",
    "103": "Exports stop at ten thousand rows.",
}

# Every write below has an idempotency key, so all calls are safe to repeat.
SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            "name": [{}],
            "timeout": "30s",
            "retryPolicy": {
                "maxAttempts": 4,
                "initialBackoff": "0.1s",
                "maxBackoff": "1s",
                "backoffMultiplier": 3,
                "retryableStatusCodes": ["UNAVAILABLE"],
            },
        }
    ],
}


def hints(error: grpc.RpcError) -> list[str]:
    """The next steps that Dossier attaches to every error."""
    status = rpc_status.from_call(cast(grpc.Call, error))
    info = error_details_pb2.ErrorInfo()
    if status and any(detail.Unpack(info) for detail in status.details):
        return str(info.metadata["hints"]).splitlines()
    return []


def main(channel: grpc.Channel, token: str) -> None:
    search = search_pb2_grpc.SearchServiceStub(channel)
    reports = report_pb2_grpc.ReportServiceStub(channel)
    metadata = (("authorization", f"Bearer {token}"),)

    batch = search_pb2.IngestRequest(
        source="tickets",
        rows=[search_pb2.Row(id=number, text=text) for number, text in TICKETS.items()],
        idempotency_key=str(uuid.uuid4()),
    )
    stored = search.Ingest(iter([batch]), metadata=metadata)

    # With the write's position, any replica's answer includes it.
    query = search_pb2.FindRequest(query="password trouble", top_k=1, min_position=stored.position)
    hit = search.Find(query, metadata=metadata).hits[0]
    print(f"Found {hit.doc_id}: {hit.passage.text}")

    request = edit_pb2.CreateReportRequest(
        title="Sign-in problems",
        initial_sections=[change_pb2.SectionChange(title="Evidence", content=hit.passage.text)],
        idempotency_key=str(uuid.uuid4()),
    )
    report = reports.CreateReport(request, metadata=metadata)
    print(f"Wrote '{report.title}', version {report.outline_version}")

    try:
        search.Find(search_pb2.FindRequest(query="invoice", method="keywrd"), metadata=metadata)
    except grpc.RpcError as error:
        print(f"{error.code().name}: {hints(error)[0]}")


if __name__ == "__main__":
    options = [("grpc.service_config", json.dumps(SERVICE_CONFIG))]
    with grpc.insecure_channel(os.environ["DOSSIER_SERVER"], options) as channel:
        main(channel, os.environ["DOSSIER_TOKEN"])
