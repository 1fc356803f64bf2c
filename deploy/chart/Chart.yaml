apiVersion: v2
name: orientstream
description: One OrientStream topology, as workers and the sidecar that sizes them
version: 0.1.0
appVersion: 0.1.0
# Pods are resized in place.
kubeVersion: ">=1.33.0-0"
