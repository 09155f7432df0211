apiVersion: v1
kind: Service
metadata:
  name: toolgate
  labels: { app.kubernetes.io/name: toolgate }
spec:
  selector: { app.kubernetes.io/name: toolgate }
  ports:
    - { name: http, port: 7341, targetPort: http }
