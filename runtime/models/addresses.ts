import { BlockList, isIP } from 'node:net';

const PRIVATE_SUBNETS =
  '0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 ::/127 fc00::/7 fe80::/10';
/** A name without a dot, such as a container's, or one under a domain that is reserved for private use. */
const PRIVATE_NAME = /^[^.]+$|\.(localhost|local|lan|internal|home\.arpa)$/;

const getFamily = (address: string) => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

const privateAddresses = new BlockList();
for (const subnet of PRIVATE_SUBNETS.split(' ')) {
  const [network = '', prefix] = subnet.split('/');
  privateAddresses.addSubnet(network, Number(prefix), getFamily(network));
}

/** Whether `url` names this machine or a private network. No name is resolved. */
export function isLocalUrl(url: string): boolean {
  const host = new URL(url).hostname.replace(/^\[|[\].]$/g, '');
  return isIP(host) ? privateAddresses.check(host, getFamily(host)) : PRIVATE_NAME.test(host);
}
