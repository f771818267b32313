apiVersion: v2
name: dossier
description: The memory and notebook of AI agents - search and living reports, over MCP and gRPC
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
