apiVersion: v2
name: change
description: The apps of TestPromisesHoldThroughChange. Each takes its password from an object of its own name, in another way.
version: 1.0.0
