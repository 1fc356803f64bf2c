apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-sidecar
  labels: {{- include "orientstream.labels" . | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "orientstream.labels" . | nindent 6 }}
      app.kubernetes.io/component: sidecar
  template:
    metadata:
      labels: {{- include "orientstream.labels" . | nindent 8 }}
        app.kubernetes.io/component: sidecar
      annotations:
        checksum/manifest: {{ sha256sum .Values.manifest }}
    spec:
      serviceAccountName: {{ .Release.Name }}-sidecar
      {{- include "orientstream.pod" . | nindent 6 }}
      containers:
        - name: sidecar
          args:
            - cluster
            - run
            - --kubernetes={{ .Release.Name }}-worker
            # Only `kubectl port-forward` reaches this, so the right to do that guards the console.
            - --listen=127.0.0.1:7070
            {{- include "orientstream.arguments" . | nindent 12 }}
          resources: {{- toYaml .Values.sidecar.resources | nindent 12 }}
          {{- include "orientstream.container" . | nindent 10 }}
