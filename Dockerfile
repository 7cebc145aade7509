FROM node:22-bookworm AS build
WORKDIR /app
COPY . .
RUN npm ci --include=dev && node scripts/build-addon.js && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/build build
COPY --from=build /app/proto proto
COPY --from=build /app/dist dist
RUN mkdir /data && chown node /data
USER node
WORKDIR /data
EXPOSE 8080 50051
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["serve", "--host", "0.0.0.0"]
