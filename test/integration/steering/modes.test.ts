import { describe } from 'vitest';
import { defineSteeringTests } from './scenarios.ts';

describe.each(['task', 'process'])('steering in %s mode', (mode) => defineSteeringTests(mode));
