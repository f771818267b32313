{{- range $role, $_ := .Values.roles }}
{{- /* A headless Service puts every ready pod in DNS, for clients that balance each call. */}}
{{- range $suffix := eq $role "bridge" | ternary (list "") (list "" "-headless") }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "dossier.name" $ }}-{{ $role }}{{ $suffix }}
  labels: {{- include "dossier.labels" $ | nindent 4 }}
spec:
  {{- if $suffix }}
  clusterIP: None
  {{- end }}
  selector: {{- include "dossier.roleSelector" (list $ $role) | nindent 4 }}
  ports:
    {{- if eq $role "bridge" }}
    - { name: http, port: 7411, targetPort: http }
    {{- else }}
    - { name: grpc, port: 7410, targetPort: grpc }
    {{- end }}
{{- end }}
{{- end }}
