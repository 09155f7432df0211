# With no replica up, every gated call is denied.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolgate
  labels: { app.kubernetes.io/name: toolgate }
spec:
  minAvailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: toolgate }
