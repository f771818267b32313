{{- range $root, $push := .Values.pushes }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "dossier.name" $ }}-push-{{ $root }}
  labels: {{- include "dossier.labels" $ | nindent 4 }}
spec:
  schedule: {{ quote $push.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels: {{- include "dossier.roleSelector" (list $ "push") | nindent 12 }}
        spec:
          {{- include "dossier.pod" $ | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: push
              {{- include "dossier.container" $ | nindent 14 }}
              args: {{ concat (list "index" "/folder" "--name" $root "--no-wait") ($push.args | default list) | toJson }}
              env:
                - { name: DOSSIER_SERVER, value: {{ include "dossier.url" (list $ "search") | quote }} }
                - name: DOSSIER_TOKEN
                  valueFrom:
                    secretKeyRef: { name: {{ required "a push needs tokenSecretName" $push.tokenSecretName }}, key: token }
                {{- if $.Values.tls.secretName }}
                {{- include "dossier.trust" $ | nindent 16 }}
                {{- end }}
              resources:
                requests: { cpu: 200m, memory: 256Mi }
                limits: { memory: 2Gi }
              volumeMounts:
                - { name: folder, mountPath: /folder, readOnly: true }
                - { name: tmp, mountPath: /tmp }
                {{- if $.Values.tls.secretName }}
                - { name: tls, mountPath: /tls, readOnly: true }
                {{- end }}
          volumes:
            - name: folder
              {{- toYaml $push.volume | nindent 14 }}
            - name: tmp
              emptyDir: { sizeLimit: 1Gi }
            {{- with $.Values.tls.secretName }}
            - name: tls
              secret:
                secretName: {{ . }}
                items: [{ key: ca.crt, path: ca.crt }]
            {{- end }}
{{- end }}
