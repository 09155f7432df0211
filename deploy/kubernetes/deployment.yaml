# Build and push deploy/Dockerfile, name the image and the public URL below, and make the secret:
#
#   kubectl create secret generic toolgate --from-literal=TOOLGATE_JWT_SECRET="$(openssl rand -hex 32)" \
#     --from-literal=TOOLGATE_DATABASE_URL='postgres://toolgate:PASSWORD@HOST/toolgate?sslmode=verify-full'
#   kubectl apply --filename deploy/kubernetes
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolgate
  labels: { app.kubernetes.io/name: toolgate }
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: toolgate }
  template:
    metadata:
      labels: { app.kubernetes.io/name: toolgate }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7341" }
    spec:
      automountServiceAccountToken: false
      # Else the Service would set TOOLGATE_PORT and its kin in the daemon's environment.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: toolgate }
      containers:
        - name: toolgate
          image: registry.example.com/toolgate:0.1.0
          env:
            - { name: TOOLGATE_PUBLIC_URL, value: "https://toolgate.example.com" }
          envFrom:
            - secretRef: { name: toolgate }
          ports:
            - { name: http, containerPort: 7341 }
          # Migrations run before the daemon answers.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 2
          lifecycle:
            # Goes on serving until the Service has stopped sending requests here. Needs Kubernetes 1.30.
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - { name: data, emptyDir: { medium: Memory, sizeLimit: 1Mi } }
