{{- range $role, $settings := .Values.roles }}
{{- $scheme := $.Values.tls.secretName | empty | ternary "HTTP" "HTTPS" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "dossier.name" $ }}-{{ $role }}
  labels: {{- include "dossier.labels" $ | nindent 4 }}
spec:
  {{- if not $.Values.autoscaling.enabled }}
  replicas: {{ $settings.minReplicas }}
  {{- end }}
  # A new search pod builds its index before it is ready.
  progressDeadlineSeconds: 3600
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels: {{- include "dossier.roleSelector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      labels: {{- include "dossier.roleSelector" (list $ $role) | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "dossier.pod" $ | nindent 6 }}
      # 10 s of notice, 20 s for the calls under way, 5 s to close.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "dossier.roleSelector" (list $ $role) | nindent 14 }}
      containers:
        - name: {{ $role }}
          {{- include "dossier.container" $ | nindent 10 }}
          args:
            - serve
            - --roles={{ eq $role "bridge" | ternary "bridge,viewer" $role }}
            - --http-addr=0.0.0.0:7411
            {{- if ne $role "bridge" }}
            - --grpc-addr=0.0.0.0:7410
            {{- end }}
          env: {{- include "dossier.env" (list $ $role) | trim | nindent 12 }}
          ports:
            - { name: http, containerPort: 7411 }
            {{- if ne $role "bridge" }}
            - { name: grpc, containerPort: 7410 }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{- toYaml $settings.resources | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
            {{- if $.Values.tls.secretName }}
            - { name: tls, mountPath: /tls, readOnly: true }
            {{- end }}
      volumes:
        - name: data
          emptyDir: { sizeLimit: {{ $settings.scratch }} }
        - name: tmp
          emptyDir: { sizeLimit: 1Gi }
        {{- with $.Values.tls.secretName }}
        - name: tls
          secret: { secretName: {{ . }} }
        {{- end }}
{{- end }}
